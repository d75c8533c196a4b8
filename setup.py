"""setup.cfg describes the package. This only has its wheel carry compiled kernels."""

from setuptools import setup

from building.backend import WheelWithKernels

setup(cmdclass={"bdist_wheel": WheelWithKernels})
