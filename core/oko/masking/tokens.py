"""Secrets known by their own form: providers' tokens, JWTs and private keys.

Many of the prefixes come from the rules of gitleaks (github.com/gitleaks/gitleaks, MIT).
"""

import re

from oko.masking.rules import NEWLINE, Rule, Secret, begins_word, by_pattern, compiled
from oko.masking.values import is_random

_ALNUM, _URL_SAFE, _BASE64, _HEX = "[A-Za-z0-9]", r"[\w-]", "[A-Za-z0-9+/=]", "[0-9a-f]"

# Prefixes, parted by spaces, and what follows them.
_FORMS = {
    "sk-": rf"(?:[a-z]{{2,8}}-{_URL_SAFE}{{20,}}|{_ALNUM}{{20}}{_URL_SAFE}*)",
    "sk_ rk_": rf"(?:(?:live|test|prod)_{_ALNUM}{{16,}}|{_ALNUM}{{32,}})",
    "ghp_ gho_ ghu_ ghs_ ghr_ hf_ api_org_ gsk_ xai- npm_ r8_ pplx- lin_api_": rf"{_ALNUM}{{30,}}",
    "whsec_ re_ ntn_ napi_ tvly- glsa_ lsv2_ pcsk_ github_pat_ sbp_ sgp_": r"[\w+/]{24,}=*",
    "glpat- gldt- glrt- glptt- glcbt- gloas- glsoat- glft-": rf"{_URL_SAFE}{{20,}}(?:\.\w{{2,}})*",
    "GOCSPX- dckr_pat_ sb_secret_ figd_ nvapi- tskey- sq0atp- sq0csp-": rf"{_URL_SAFE}{{20,}}",
    "hvs. hvb. ya29. 1//0 fo1_ fio-u- pscale_ dnkey- xkeysib- PMAK- NRAK-": r"[\w.-]{26,}(?<!\.)",
    "dp.pt. dp.st. dp.sa. dp.ct. dt0c01. duffel_ sntrys_ sntryu_": r"[\w.+/=-]{40,}",
    "ATATT3 pypi-AgE AIza sha256~ EZAK EZTK AKCp CFPAT-": r"[\w=-]{35,}",
    "dop_v1_ doo_v1_ dor_v1_ dapi shpat_ shpca_ shppa_ shpss_ rubygems_ pul-": rf"{_HEX}{{32,}}",
    "glc_ ops_eyJ fm1a_ fm1r_ fm2_ EAAM EAAC ABSK LS0tLS1CRUdJTi": rf"{_BASE64}{{60,}}",
    "pnu_ rdme_ shippo_live_ shippo_test_ tk-us- NRII-": rf"{_URL_SAFE}{{32,}}",
    "webhook.office.com/webhookb2/": r"[\w@/-]{60,}",
    "xox": r"[a-z](?:\.xox[a-z])?-[A-Za-z0-9-]{10,}",
    "xapp-": r"\d-[A-Za-z0-9-]{20,}",
    "AKIA ASIA ABIA ACCA": r"[A-Z0-9]{16}\b",
    "SG.": r"[\w-]{20,}+\.[\w-]{30,}",
    "AGE-SECRET-KEY-": r"[A-Z0-9]{40,}",
    "hooks.slack.com/": r"(?:services|workflows|triggers)/[A-Za-z0-9/]{20,}",
    "discord.com/api/webhooks/ discordapp.com/api/webhooks/": r"\d+/[\w-]{30,}",
    # A JWT. Without its dots the run is still passed over, so that it is read only once.
    "eyJ": r"[\w-]{8,}+(?:\.[\w-]*+\.[\w.-]*(?<!\.)\.??|(?P<other>))",
}

_KEY_EDGE = r"[A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
_KEY_LINE = rf"(?=[a-z0-9+/]{{0,60}}+[A-Z]){_BASE64}{{40,}}+"
# Without its last line, a key is its lines, each perhaps behind a number or a file's name.
_PRIVATE_KEY = (
    rf"(?P<secret>-----BEGIN {_KEY_EDGE}(?:"
    rf"(?=(?s:(?!-----BEGIN ).){{0,400}}?{_BASE64}{{16}})"
    rf"(?s:(?!-----BEGIN ).){{0,16000}}?-----END {_KEY_EDGE}"
    rf"|(?:(?s:(?!-----BEGIN ).){{0,200}}?{_KEY_LINE}(?:(?s:(?!-----).){{0,100}}?{_KEY_LINE})*+"
    rf"|(?:(?:\s|{NEWLINE}|\\t|\d{{1,6}}(?!{_BASE64})|[→|:>#-]){{0,40}}+{_BASE64}{{16,}}+)++)"
    rf"(?:{NEWLINE}(?:\\t|[^\nA-Za-z\\]){{0,20}}+(?:{_BASE64}{{16,}}|[\w+/]+=+))?))"
)


def _by_prefix(prefix: str, rest: str) -> Rule:
    pattern = f"(?a){re.escape(prefix)}{rest}"

    def find(text: str, at: int, found: list[Secret]) -> int:
        if not (begins_word(text, at) and (hit := compiled(pattern).match(text, at))):
            return at
        # A lower-case prefix also starts branch names and variables.
        if not hit.lastgroup and (not prefix.islower() or not _is_name(hit[0][len(prefix) :])):
            found.append(Secret(at, hit.end(), "token"))
        return hit.end()

    return Rule((prefix,), find)


def _is_name(rest: str) -> bool:
    return not compiled(rf"{_ALNUM}{{24}}|\d{{9}}").search(rest) and not is_random(rest)


RULES = [
    *(_by_prefix(prefix, rest) for prefixes, rest in _FORMS.items() for prefix in prefixes.split()),
    by_pattern("token", "-----BEGIN ", _PRIVATE_KEY),
    by_pattern("token", ":AA", r"(?<=\d{8}):(?P<secret>AA[\w-]{30,})"),  # a Telegram bot's
]
