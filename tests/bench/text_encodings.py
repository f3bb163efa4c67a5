"""The accuracy of encoding detection, with labeler's candidate encodings and with all of chardet's.

python -m tests.bench.text_encodings
"""

import random
from itertools import cycle

from chardet.registry import REGISTRY

from labeler.errors import LabelerError
from labeler.tables.columns import FileOptions
from labeler.tables.readers import csv

# An encoding, a header, and the words of the first column.
TABLES = [
    ("cp1250", "plodina,dávka,výnos", "řepka pšenice ječmen žito kukuřice oves"),
    ("cp1250", "crop,dose,y", "řepka wheat oat"),
    ("cp1250", "roślina,dawka,plon", "żyto pszenica jęczmień łubin owies"),
    ("cp1251", "культура,доза,урожай", "рожь пшеница овёс ячмень"),
    ("cp1251", "crop,доза,y", "rye oat wheat"),
    ("mac_roman", "resin,temp °C,y", "epoxy vinyl"),
    ("mac_roman", "résine,durée,y", "époxy crème pâte"),
    ("gbk", "催化剂,温度,产率", "钯 镍 铜 甲醇"),
    ("cp932", "触媒,温度,収率", "パラジウム ニッケル 銅"),
    ("cp949", "촉매,온도,수율", "니켈 구리 팔라듐"),
    ("big5", "催化劑,溫度,產率", "鎳 銅 甲醇"),
    ("cp1254", "ürün,sıcaklık,verim", "buğday arpa mısır şeker"),
    ("cp1253", "φυτό,δόση,y", "σιτάρι κριθάρι"),
    ("cp1257", "augalas,dozė,derlius", "kviečiai miežiai avižos žirniai bulvės"),
    ("cp1257", "miestas,kiekis,y", "Šiauliai Panevėžys Klaipėda Kėdainiai Vilnius"),
    ("cp1257", "atsakymas,n,y", "ačiū ąžuolas sūris žąsis įmonė"),
    ("cp1257", "kultūra,deva,raža", "kvieši mieži kartupeļi zirņi griķi"),
    ("cp1257", "vili,kogus,y", "rüps kõrvits läätsed õun"),
    ("cp1255", "גידול,מנה,יבול", "חיטה שעורה תירס"),
    ("cp1255", "crop,dose,y", "חיטה שעורה"),
    ("cp1256", "محصول,جرعة,y", "قمح شعير ذرة"),
    ("cp874", "พืช,ปริมาณ,y", "ข้าว ข้าวโพด อ้อย"),
    ("cp850", "Größe,Härte,y", "Müsli Öl weiß"),
    ("cp850", "résine,durée,y", "époxy crème pâte"),
    ("cp850", "año,tamaño,y", "piña maíz limón"),
    ("cp866", "культура,доза,урожай", "рожь пшеница овёс ячмень"),
    ("koi8-r", "культура,доза,урожай", "рожь пшеница овёс ячмень"),
    ("euc_jp", "触媒,温度,収率", "パラジウム ニッケル 銅"),
    ("cp1252", "cups,n,y", "½ 1 2"),
    ("cp1252", "cups,n,y", "½ ¼ ¾ 1½"),
    ("cp1252", "size,n,y", "½in café crème"),
    ("cp1252", "resin,volume m³,y", "epoxy vinyl"),
    ("cp1252", "città,qualità,y", "caffè più però"),
    ("cp1252", "resin,temp °C,y", "epoxy vinyl"),
    ("cp1252", "resin,dose µg,y", "epoxy vinyl"),
    ("cp1252", "resin,price €,y", "epoxy vinyl"),
    ("cp1252", "resin,price £,y", "epoxy vinyl"),
    ("cp1252", "résine,durée,y", "époxy crème pâte"),
    ("cp1252", "name,n,y", "crème plain"),
    ("cp1252", "name,n,y", "café plain"),
    ("cp1252", "Größe,Härte,y", "Müsli Öl weiß"),
    ("cp1252", "año,tamaño,y", "piña maíz limón"),
    ("cp1252", "ação,preço,y", "feijão açúcar pão"),
    ("cp1252", "år,mängd,y", "råg smör blåbær rød"),
    ("cp1252", "name,area m²,y", "it’s 5–6 ±1"),
    ("cp1252", "resin,Cure,y", "époxy vinyl größe€"),
    ("cp1252", "who,n,y", "José Müller Zoë Søren Ann"),
    ("cp1252", "resin,d (Å),y", "epoxy vinyl"),
    ("utf-8", "resin,temp °C,y", "epoxy vinyl"),
    ("utf-16-le", "resin,temp °C,y", "epoxy vinyl"),
]
ROW_COUNTS = (6, 50, 1000)


def is_decoded_correctly(encoding: str, header: str, words: str, row_count: int) -> bool:
    """Return whether `read_csv` recovers the text of a generated table that is encoded in `encoding`."""
    rng = random.Random(row_count)
    word_cycle = cycle(words.split())
    lines = [f"{next(word_cycle)},{rng.randint(1, 200)},{rng.random():.2f}" for _ in range(row_count)]
    try:
        table = csv.read_csv("\n".join([header, *lines]).encode(encoding), FileOptions())
    except LabelerError:
        return False
    return [",".join(row) for row in (table.header, *table.cells.rows())] == [header, *lines]


def main() -> None:
    """Print the number and the headers of the wrongly decoded tables, for each set of encodings."""
    for name, encodings in (("ours", csv.ENCODINGS), ("all of chardet's", tuple(REGISTRY))):
        csv.ENCODINGS = encodings
        failed_headers = [
            header
            for encoding, header, words in TABLES
            for row_count in ROW_COUNTS
            if not is_decoded_correctly(encoding, header, words, row_count)
        ]
        case_count = len(TABLES) * len(ROW_COUNTS)
        print(f"{name}: {len(failed_headers)} of {case_count} wrong: {sorted(set(failed_headers))}")


if __name__ == "__main__":
    main()
