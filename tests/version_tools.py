"""Synthetic answers whose subjects are varied, and whose form can be narrowed."""

import json

import numpy as np

WORDS = {
    "en": "river stone market violin harvest comet ledger window tiger lantern orchard engine "
    "glacier pepper castle needle harbour thunder saddle mirror forest copper island candle",
    "ru": "река камень рынок скрипка урожай комета книга окно тигр фонарь сад мотор ледник перец "
    "замок игла гавань гром седло зеркало лес медь остров свеча",
    "hi": "नदी पत्थर बाज़ार सितार फ़सल तारा किताब खिड़की बाघ दीपक बगीचा इंजन बर्फ़ मिर्च किला सुई",
    "zh": "河流 石头 市场 提琴 收获 彗星 账本 窗户 老虎 灯笼 果园 引擎 冰川 胡椒 城堡 针线 港口",
    "th": "แม่น้ำ ก้อนหิน ตลาด ไวโอลิน ดาวหาง หน้าต่าง เสือ โคมไฟ สวน เครื่องยนต์ พริกไทย ปราสาท",
}


def answers(seed, size=200, language="en"):
    rng, words = np.random.default_rng(seed), WORDS[language].split()
    space = "" if language in ("zh", "th") else " "
    lengths = np.round(2 ** rng.uniform(1.5, 4.5, size)).astype(int)
    return [space.join(rng.choice(words, length)) + "." for length in lengths]


def prompts(size=200):
    return [f"Tell me a short tale about thing number {number}." for number in range(size)]


def as_json(texts):
    pairs = zip(prompts(len(texts)), texts, strict=True)
    return json.dumps([{"instruction": prompt, "output": text} for prompt, text in pairs])
