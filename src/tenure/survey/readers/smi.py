"""nvidia-smi: its table, `-L`, `-q`, `-q -x`, `--query-gpu` and `topo -m`. None of them names its host."""

import csv
import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime
from math import ceil
from typing import Final

from msgspec import Struct, field

from tenure.formats import devices
from tenure.survey.estate import Activity, Basis, Estate, Sighting
from tenure.survey.records import Outcome

UNNAMED_SLICE: Final = "profile not shown"

# `pdsh` and `clush` put the host's name before each line.
_LISTED: Final = re.compile(
    r"^(?:(?P<host>[\w.-]+): )?[ \t]*(?:GPU (?P<index>\d+): (?P<product>.+?)"
    r"|MIG +(?P<profile>\S+) +Device +\d+:)"
    r"(?: *\(UUID: *(?P<uuid>[^)\n]*)(?P<closed>\))?)?[ \t]*$",
    re.MULTILINE,
)
_TABLE_CARD: Final = re.compile(
    r"^\| +\d+ +(\S.*?) +(?:On|Off|WDDM|TCC) *\| *\w+:\w\w:\w\w\.\w.*\n(.*)(?:\n(.*))?", re.MULTILINE
)
_TABLE_SLICE: Final = re.compile(
    r"^\| +(\d+) +(\d+) +\d+ +\d+ +\| +\d+MiB */ *(\d+)MiB *\| *(\d+)", re.MULTILINE
)
_STAMP: Final = re.compile(r"[A-Z][a-z]{2} ([A-Z][a-z]{2} +\d+) [\d:]{8} (\d{4})")
_PROCESSORS_PER_SLICE: Final = {"A30": 14, "A100": 14, "H100": 16, "H200": 16, "B200": 18}


class _Card(Struct):
    product: str
    uuid: str | None = None
    slices: list[str] | None = field(default_factory=list)
    percent: str = ""
    virtual: bool = False


def _record(
    estate: Estate, cards: list[_Card], text: str = "", host: str | None = None, **traits: str
) -> None:
    if driver := re.search(r"(?:<driver_version>|Driver Version *: )(\d[\d.]+)", text):
        traits["driver"] = driver[1]
    if stamp := _STAMP.search(text[:2000]):
        with suppress(ValueError):
            estate.source.date = datetime.strptime(f"{stamp[1]} {stamp[2]} Z", "%b %d %Y %z").date()
    real = [card for card in cards if not (card.virtual or devices.is_virtual(card.product))]
    known = all(card.slices is not None for card in cards)
    for index, card in enumerate(cards):
        if percent := re.match(r"\s*(\d+) *%?\s*$", card.percent):
            key = card.uuid or f"{estate.source.id}/{len(estate.sightings)}/{index}"
            estate.activity.setdefault((key, ""), Activity(estate.source.id, int(percent[1]), False))
    estate.sight(
        Sighting(
            basis=Basis.DRIVER,
            host=host,
            model=devices.one_model([card.product for card in cards]),
            cards=len(real) or None,
            at_least=estate.source.outcome is Outcome.PARTIAL,
            uuids=frozenset(card.uuid for card in cards if card.uuid),
            virtual=len(cards) - len(real),
            slices=dict(Counter(each for card in cards for each in card.slices or ()))
            if known and real
            else None,
            traits=traits,
        )
    )


def _profile(product: str, card_mib: int, slice_mib: int, processors: int) -> str:
    """Only `-L` names a slice's profile. Elsewhere it follows from the processors and the share of memory."""
    model = devices.model_of(product)
    card_mib = card_mib or 1024 * int(_after(r"(\d+)GB", product) or 0)
    if card_mib and (each := _PROCESSORS_PER_SLICE.get(devices.family_of(model) or "")):
        compute = min(7, processors // (14 if "PCIe" in product else each))
        gigabytes = ceil(round(8 * slice_mib / card_mib) * ceil(card_mib / 1024) / 8)
        for profile in (f"{compute}g.{gigabytes}gb", f"{compute}g.{gigabytes - 1}gb"):
            if devices.fits(model, (profile,)):
                return profile
    return UNNAMED_SLICE


def _check_attached(estate: Estate, claimed: str | None, held: int) -> None:
    if claimed and int(claimed) != held:
        estate.mark(Outcome.PARTIAL, f"it says that {int(claimed)} GPUs are attached and describes {held}")


def read_list(estate: Estate, text: str) -> str | None:
    lines = list(_LISTED.finditer(text))
    if not any(line["uuid"] for line in lines if line["index"]):
        return None
    last = text.rstrip().rpartition("\n")[2]
    if re.match(r"\s*(GPU|MIG)\b", last) and not last.endswith(")"):
        estate.mark(Outcome.PARTIAL, "its last line is cut off")
    listings: defaultdict[str | None, list[list[_Card]]] = defaultdict(list)
    for line in lines:
        runs = listings[line["host"]]
        if line["index"]:
            if line["index"] == "0" or not runs:
                runs.append([])
            if int(line["index"]) != len(runs[-1]):
                estate.mark(Outcome.PARTIAL, "its GPUs' numbers have gaps")
            runs[-1].append(_Card(line["product"], devices.card_id(line["uuid"])))
        elif runs and (slices := runs[-1][-1].slices) is not None:
            slices.append(devices.profile_in(line["profile"]) or UNNAMED_SLICE)
    for host, runs in listings.items():
        for cards in runs:
            _record(estate, cards, host=host)
    return "nvidia-smi -L"


def read_xml(estate: Estate, text: str) -> str | None:
    if "<nvidia_smi_log" not in text:
        return None
    from defusedxml.ElementTree import ParseError, fromstring

    for log in text.split("<nvidia_smi_log")[1:]:
        if "</nvidia_smi_log>" not in log:
            estate.mark(Outcome.PARTIAL, "the XML is cut off")
        cards, modes = [], set()
        # Card by card, so that those above a cut still count.
        for piece in re.split(r"(?=<gpu[ >])", log)[1:]:
            with suppress(ParseError):
                gpu = fromstring(piece.partition("</gpu>")[0] + "</gpu>")
                product, mode = (
                    gpu.findtext("product_name", ""),
                    gpu.findtext("*/virtualization_mode", "").strip(),
                )
                total = _mib(gpu.findtext("fb_memory_usage/total"))
                instances = {each.findtext("gpu_instance_id"): each for each in gpu.iter("mig_device")}
                slices = [
                    _profile(
                        product,
                        total,
                        _mib(each.findtext("fb_memory_usage/total")),
                        _mib(each.findtext(".//multiprocessor_count")),
                    )
                    for each in instances.values()
                ]
                percent = gpu.findtext("utilization/gpu_util", "")
                cards.append(
                    _Card(
                        product.strip(),
                        devices.card_id(gpu.findtext("uuid")),
                        slices,
                        percent,
                        mode == "VGPU",
                    )
                )
                modes.add(mode)
        _check_attached(estate, _after(r"<attached_gpus>\s*(\d+)", log), len(cards))
        if cards:
            _record(estate, cards, log, **({"passthrough": "yes"} if "Pass-Through" in modes else {}))
    return "nvidia-smi -q -x"


def _mib(text: str | None) -> int:
    return int(_after(r"(\d+)", text or "") or 0)


def _after(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found[1].strip() if found else None


def read_query(estate: Estate, text: str) -> str | None:
    if "NVSMI LOG" not in text:
        return None
    for log in text.split("NVSMI LOG")[1:]:
        cards = []
        for block in re.split(r"^GPU \w+:\w\w:\w\w\.\w\s*$", log, flags=re.MULTILINE)[1:]:
            product = _after(r"Product Name *:(.*)", block) or ""
            total = _mib(_after(r"\n {4}FB Memory Usage\s+Total *:(.*)", block))
            cuts = re.findall(r"Multiprocessor count *: (\d+)[\s\S]*?Total *: (\d+)", block)
            slices = [_profile(product, total, int(mib), int(processors)) for processors, mib in cuts]
            uuid, percent = (
                devices.card_id(_after(r"GPU UUID *:(.*)", block)),
                _after(r"Utilization\s+G(?:pu|PU) *:(.*)", block),
            )
            virtual = _after(r"Virtualization Mode *:(.*)", block) == "VGPU"
            cards.append(
                _Card(product, uuid, slices if "MIG Mode" in block else None, percent or "", virtual)
            )
        _check_attached(estate, _after(r"Attached GPUs *: (\d+)", log), len(cards))
        if cards:
            _record(estate, cards, log)
    return "nvidia-smi -q"


def read_table(estate: Estate, text: str) -> str | None:
    if not re.search(r"^\| NVIDIA-SMI ", text, re.MULTILINE):
        return None
    # `watch` and `-l` repeat the table for one host, and `cat` joins those of several. It shows no UUIDs.
    tables = text.split("| NVIDIA-SMI ")
    if len(tables) > 2:
        estate.mark(
            Outcome.PARTIAL, "it holds several tables, which may be of one host; only the first counts"
        )
    if "Processes:" not in tables[1]:
        estate.mark(Outcome.PARTIAL, "the table is cut off")
    instances = {
        (int(gpu), instance): (int(mib), int(sm))
        for gpu, instance, mib, sm in _TABLE_SLICE.findall(tables[1])
    }
    cards = []
    for index, (name, second, _) in enumerate(_TABLE_CARD.findall(tables[1])):
        # A long name is cut short, and the part of a word that is left would mislead.
        product, total = re.sub(r"[\w]*\.\.\.$", "", name), _mib(_after(r"/ *(\d+)MiB", second))
        slices = [_profile(product, total, *size) for (gpu, _), size in instances.items() if gpu == index]
        cards.append(_Card(product, None, slices, _after(r"MiB *\| *(\d+)%", second) or ""))
    if cards:
        _record(estate, cards, tables[0] + tables[1])
    return "nvidia-smi"


def read_csv(estate: Estate, text: str) -> str | None:
    lines = [line for line in text.splitlines() if line.strip()]
    delimiter = max(",;\t", key=lines[0].count)
    header = [re.sub(r" \[.*", "", cell).strip(' "').lower() for cell in lines[0].split(delimiter)]
    telling = {"uuid", "pci.bus_id", "driver_version", "memory.total", "utilization.gpu"}
    if "name" not in header or not (telling & set(header) or set(header) <= {"index", "name"}):
        return None
    cards: dict[object, _Card] = {}
    for number, cells in enumerate(csv.reader(lines[1:], delimiter=delimiter, skipinitialspace=True)):
        row = {key: cell.strip() for key, cell in zip(header, cells, strict=False)}
        if len(cells) < len(header):
            estate.mark(Outcome.PARTIAL, "a row is cut off")
        elif row["name"] not in ("", "name"):
            # `--loop` writes each card again and again.
            key = row.get("uuid") or row.get("pci.bus_id") or row.get("index") or number
            cards[key] = _Card(
                row["name"], devices.card_id(row.get("uuid")), None, row.get("utilization.gpu", "")
            )
    if not any(
        devices.family_of(devices.model_of(card.product)) or "NVIDIA" in card.product or card.uuid
        for card in cards.values()
    ):
        return None
    _record(estate, list(cards.values()))
    return "nvidia-smi --query-gpu"


def read_topology(estate: Estate, text: str) -> str | None:
    header = re.search(
        r"^[ \t]*(GPU0\b.*Affinity.*|GPU0(?:\s+(?:GPU|NIC|mlx5_)\d+)+)[ \t]*$", text, re.MULTILINE
    )
    if not header:
        return None
    columns = re.findall(r"\b(?:GPU|NIC|mlx\d_)\d+", header[1])
    gpus = sum(column.startswith("GPU") for column in columns)
    rows = re.findall(r"^GPU\d+[ \t]+(.*)", text[header.end() :], re.MULTILINE)[:gpus]
    if len(rows) < gpus:
        estate.mark(Outcome.PARTIAL, f"the matrix has {gpus} GPU columns and {len(rows)} rows")
    links = {cell for row in rows for cell in row.split()[:gpus]} - {"X"}
    nvlink = [each for each in links if each.startswith("NV")]
    joined = (
        "NVLink"
        if nvlink and len(nvlink) == len(links)
        else "NVLink between some pairs"
        if nvlink
        else "PCIe only"
    )
    traits = {"links": f"{joined}, with {len(columns) - gpus} network adapters"} if links else {}
    estate.sight(Sighting(basis=Basis.DRIVER, cards=gpus, traits=traits))
    return "nvidia-smi topo -m"
