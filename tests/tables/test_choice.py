"""Which columns are clustered, and whether they are of one family."""

import pytest
from saved import POINTS, read_saved

from kmeans_engine.rows.names import latitude_and_longitude
from kmeans_engine.tables.column import Column
from kmeans_engine.tables.family import family_of

LONG = [91007, 12450, 88213, 15992]
PHONES = [5551234567, 2125550199, 4155550134, 9175550101]
SMALL = [3, 0, 3, 7]
SERIALS = [45292, 44927, 45351, 45001]
SECONDS = [1704067200, 1672531200, 1709251200, 1688000000]
DATE = "a date or time"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reason_for(name, values):
    rows = (f"{value},{x},{y}" for value, (x, y) in zip(values, POINTS, strict=True))
    return read_saved(" / ".join([f"{name},x,y", *rows])).left_out.get(name)


def test_keys_are_left_out_and_counts_stay():
    data = read_saved(
        "Sl_No,Customer Key,No of visits,calls / 1,91007,0,1 / 2,12450,2,3 / 3,88213,20,21 / 4,15992,22,23"
    )
    assert (data.names, data.points.tolist()) == (["No of visits", "calls"], POINTS)


@pytest.mark.parametrize(
    ("names", "values", "reason"),
    [
        ("CustomerKey,CUSTOMERID,customerid,acct_no,Account Number,S.No.,SrNo,Invoice #,Area Code", SMALL, "an id"),
        (
            "created_by_id,ID number,Unnamed: 0.1,policy_number,Customer ID (unique),SSN",
            SMALL,
            "an id",
        ),
        (
            "product_code,Kundennummer,id_cliente",
            SMALL,
            "an id",
        ),
        ("Badge No,order_num,Customer,account,Key,BADGEID,Loyalty Number,Personalnummer,numero_cliente", LONG, "an id"),
        ("ZIP,Zip Code,zipcode,POSTCODE,Postal_Code,PLZ,customer_zip_code_prefix,Pincode,zip5", LONG, "a postal code"),
        ("Código Postal,BillingZip,ZIP Code (5-digit),zip_home", LONG, "a postal code"),
        ("Phone,phone_number,Tel.,Mobile No,HomePhone,Fax,Telefonnummer,Contact,phone 2", PHONES, "a telephone number"),
        ("No of visits,No. of Accounts,num_orders,NumWebPurchases,Number of Customers,# of kids,n_ids", LONG, None),
        (
            "account_balance,Account ($),zip_population,customers per zip,phone_calls,id_count",
            LONG,
            None,
        ),
        (
            "paid,Amount Paid,humid,Price Index,Reynolds number,lines_of_code,visits_num,Mobile,Turkey",
            LONG,
            None,
        ),
        ("N° client,Matricule,CPF,Codice,Identifiant,客户编号,고객번호,Номер клиента,Order Ref,GEOID", LONG, "an id"),
        ("CP,CAP,Kod pocztowy,PSČ,Postinumero,郵便番号,우편번호,Почтовый индекс,PLZ_Kunde", LONG, "a postal code"),
        ("Portable,Telefoon,Cellulare,Телефон,手机号,電話番号,GSM,telefone_cliente", PHONES, "a telephone number"),
        ("Sales INR,SNR,COD Amount,PK Sales,Acid,Numero di clienti,Market Cap", LONG, None),
        ("Balance CD,Sales SK,deposits_cd", LONG, None),
        ("income_cd,STATUS_CD", SMALL, "an id"),
        ("SNR,cp,tmathssk,SSn17,Date,day,time", SMALL, None),
        ("Date,OrderDate,date_of_birth,DOB,Bestelldatum,Fecha alta,Dt_Customer,last_login", SERIALS, DATE),
        ("Time,timestamp,Invoice Date", [day + 0.25 for day in SERIALS], DATE),
        ("orderdate,day,Period,data_nascita,订单日期", [20240131, 20231201, 0, 20240229], DATE),
        ("month,Period", [202401, 202312, 202402, 202306], DATE),
        ("created_at,updated,ts,event_time,time (s),unix_time", SECONDS, DATE),
        ("created,start_time_ms,when", [1000 * second for second in SECONDS], DATE),
        ("days_since_order,Days since last date,Sales to date,date_diff,response_time,time_ms", SERIALS, None),
        ("time_ns,elapsed time,Time (hours),revenue,last_balance,bytes_received", SECONDS, None),
        ("time,Candidate,last_order,month,shipped", LONG, None),
        ("order_num,card_num,education-num,has_phone,Phone,Room Number,No,key,Number,children_no", SMALL, None),
    ],
)
def test_names_tell_identifiers_from_quantities(names, values, reason):
    assert {name: reason_for(name, values) for name in names.split(",")} == dict.fromkeys(names.split(","), reason)


def test_a_subject_with_several_rows_is_an_id():
    rows = (f"{1 + row // 3},{row % 7}" for row in range(60))
    assert read_saved(" / ".join(["subject,score", *rows])).left_out == {"subject": "an id"}


def test_a_date_is_clustered_when_asked_for():
    assert read_saved("date,x / 45292,1 / 45001,2", columns="date").points.tolist() == [[45292], [45001]]


def test_a_copy_is_clustered_without_the_columns_that_were_added_to_it():
    data = read_saved("distance,cluster,cluster_name,distance (2),outlier_score / 1.5,0,a,0.1,0.5 / 2.5,1,b,0.2,0.7")
    assert data.names == ["distance"]


def test_a_name_is_found_in_any_letter_case():
    assert read_saved("Age,AGE,Income / 1,2,3 / 4,5,9", columns="income,AGE").names == ["Income", "AGE"]


PIXELS = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]


@pytest.mark.parametrize(
    ("names", "family"),
    [
        ("x,y,z", "x, y and z"),
        ("Y,X", "x and y"),
        ("pos_x,pos_y", "x and y"),
        ("lon,lat", "a latitude and a longitude"),
        ("pickup_lat,pickup_lng,dropoff_lat,dropoff_lng", "latitudes and longitudes"),
        ("V1,V2,v10", "named alike but for their digits"),
        ("nm400.5,nm401", "named alike but for their digits"),
        (",".join([*PIXELS, "target", "age"]), "named alike but for their digits"),
        ("sepal length (cm),petal_width_cm,Height in cm,Depth [CM]", "all in cm"),
        ("Rent ($),Food ($)", "all in $"),
        ("pct_young,Old (%)", "all in %"),
        ("bill_length_mm,bill_depth_mm,flipper_length_mm,body_mass_g", None),
        ("x,y,z,carat", None),
        ("x_speed,y_position", None),
        ("lat,lon,price", None),
        ("q1,q2,q3,income", None),
        ("temp_min,price_min", None),
        ("speed_m_s,time_s", None),
        ("income (k$),spend ($)", None),
        ("weight_kg,cost_per_kg", None),
        ("income (mean),age (mean)", None),
        ("sales_2020,staff_2020", None),
    ],
)
def test_names_decide_the_family(names, family):
    assert family_of([Column(name, name) for name in names.split(",")]) == family


def test_form_decides_the_family():
    assert read_saved("0.5,1000 / 2.5,3000").family == "unnamed"
    assert read_saved('text,v / a,"[1, 2]" / b,"[3, 4]"').family == "the parts of a vector"


def test_a_place_needs_its_own_latitude_and_longitude():
    assert latitude_and_longitude(["Store Long", "store_lat"]) == ("store_lat", "Store Long")
    assert latitude_and_longitude(["pickup_lat", "dropoff_lon"]) is None
    assert latitude_and_longitude(["lat", "lon", "depth"]) is None
