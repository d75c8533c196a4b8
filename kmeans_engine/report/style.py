"""How a report looks on screen and on paper."""

STYLE = """
* { box-sizing: border-box; }
html { color-scheme: light; -webkit-print-color-adjust: exact; print-color-adjust: exact; }
body { margin: 0; background: #fff; color: #1c2430; font: 15px/1.45 system-ui, "Segoe UI", Arial, sans-serif; }
main { max-width: 68em; margin: 0 auto; padding: 2.5em 1.5em 4em; overflow-wrap: break-word; }
h1 { margin: 0 0 .4em; font-size: 2em; line-height: 1.2; }
h2 { margin: 2em 0 .5em; font-size: 1.35em; }
a { color: inherit; text-decoration: none; }
a:hover { text-decoration: underline; }
p { margin: .5em 0; }
.lead { max-width: 48em; font-size: 1.15em; }
.intro, .note { max-width: 56em; }
.note, .aside { color: #586372; font-size: .88em; font-weight: normal; }
.wide { overflow-x: auto; }

table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .45em .6em; text-align: left; }
thead th { color: #586372; font-size: .88em; vertical-align: bottom; }
.number { text-align: right; white-space: nowrap; }

.badge { display: inline-block; flex: none; min-width: 2.1em; padding: 0 .2em; border: .25em solid; border-radius: 2em;
  color: #1c2430; font-size: .8em; font-weight: bold; line-height: 1.6; text-align: center; }
.firmness { padding: .15em .6em; border-radius: 1em; font-size: .88em; font-weight: normal; white-space: nowrap; }
.firm { background: #dcf2e0; color: #14532d; }
.doubtful { background: #fdf0c8; color: #6b4700; }
.dissolves { background: #fbdcdc; color: #8a1c1c; }

#overview { width: 100%; }
#overview tr { border-bottom: 1px solid #dde2e8; }
.phrase { display: inline-block; }
.share { text-align: right; }
.named { display: flex; align-items: center; gap: .5em; min-width: 9em; }
#overview .bar { width: 10%; padding-left: 0; }
.bar div { min-width: 2px; height: .9em; border-radius: 2px; }

.scale { display: inline-flex; margin: 0 .6em; border: 1px solid #dde2e8; vertical-align: middle; }
.scale span { width: 1.8em; height: .9em; }
.heat { margin: .6em 0 1.2em; font-size: .92em; }
.heat thead th { max-width: 9em; padding: .3em; color: inherit; text-align: center; vertical-align: top; }
.heat thead th:last-child { vertical-align: bottom; }
.heat tbody th { min-width: 9em; max-width: 22em; padding: .25em .8em .25em 0; font-weight: normal; }
.heat td { min-width: 5em; padding: .25em .5em; border: 1px solid #eef1f4; text-align: right; white-space: nowrap; }
.heat .overall { background: #eef1f4; }
.heat tbody .divider { padding-top: .9em; color: #586372; font-size: .9em; font-weight: bold; }
summary { color: #1f5fa6; cursor: pointer; }

figure { position: relative; max-width: 56em; margin: .8em 0; padding-left: 2.6em; }
figure img { display: block; width: 100%; }
figure div { color: #586372; font-size: .88em; text-align: center; }
.up { position: absolute; top: 0; left: 0; height: 100%; writing-mode: vertical-rl; text-orientation: sideways;
  transform: rotate(180deg); }
.legend { display: grid; grid-template-columns: repeat(auto-fill, minmax(16em, 1fr)); gap: .3em 1em; margin: 0;
  padding: 0; font-size: .92em; }
.legend li { display: flex; align-items: center; gap: .5em; overflow-wrap: anywhere; }

article { margin: 1em 0; padding: .8em 1.1em; border: 1px solid #dde2e8; border-left-width: 5px; border-radius: 4px; }
h3 { display: flex; flex-wrap: wrap; align-items: center; gap: .3em .7em; margin: 0; font-size: 1em; }
h3 .name { min-width: 0; font-size: 1.15em; }
article ul { margin: .6em 0; padding-left: 1.3em; }
article b { font-weight: 600; }
article table { width: 100%; font-size: .88em; }
article caption { color: #586372; font-weight: bold; }
article th, article td { padding: .2em .5em; border-bottom: 1px solid #eef1f4; }
article thead th { font-weight: normal; }
article th:first-child, article td:first-child { padding-left: 0; }

dl div { display: grid; grid-template-columns: 13em minmax(0, 1fr); padding: .4em 0; border-top: 1px solid #dde2e8; }
dt { font-weight: bold; }
dd, dd p { margin: 0; }
pre { padding: .8em 1em; border-radius: 4px; background: #eef1f4; white-space: pre-wrap; overflow-wrap: anywhere; }

@media screen and (max-width: 640px) {
  figure { padding-left: 4em; }
  main { padding: 1em .7em; font-size: .9em; }
  th, td { padding: .3em; }
  .bar div { display: none; }
  #overview .bar { width: 0; padding: 0; }
  .named { min-width: 6em; }
  .firmness { padding: .15em .3em; }
  dl div { display: block; }
}
@page { margin: 15mm 12mm; @bottom-right { content: counter(page); color: #586372; font: 8pt Arial, sans-serif; } }
@media print {
  body { font-size: 8.5pt; }
  main { max-width: none; padding: 0; }
  .wide { overflow: visible; }
  .heat td { min-width: 4em; padding: 0 .35em; }
  .heat tbody th { padding-block: 0; }
  details:not([open]) { display: none; }
  h2, .intro, .divider { break-after: avoid; }
  tr, article, .wide, #picture, #method, #command { break-inside: avoid; }
}
"""
