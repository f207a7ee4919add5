"""English words: their stems, the verbs of motion, and a clause's plain form."""

import re
from functools import cache

from maskmime.motion.captions.wordings import NAMES, UNTRAINED, phrases


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())


_IRREGULAR = dict(
    re.findall(
        r"(\w+):(\w+)",
        """
    ran:run sat:sit stood:stand threw:throw thrown:throw took:take taken:take went:go goes:go did:do does:do done:do
    made:make bent:bend knelt:kneel spun:spin swung:swing held:hold lying:lie lay:lie lays:lie laying:lie fell:fall
    fallen:fall leapt:leap crept:creep swept:sweep caught:catch drank:drink ate:eat dug:dig shook:shake shot:shoot
    got:get came:come flew:fly swam:swim rode:ride drove:drive wrote:write fought:fight strode:stride slid:slide
    snuck:sneak drew:draw gave:give brought:bring feet:foot teeth:tooth
""",
    )
)
_MORE_VERBS = """
    wave walk run jog turn spin step sit stand lie jump hop kick punch throw catch bend lift raise lower drop swing
    move go come return continue stop start begin finish repeat get take make do put place set hold look pick reach
    lean squat crouch kneel stretch shake clap dance sweep mop wash wipe dig chop saw hammer eat drink talk laugh
    cry shiver shrug yawn skip sway twist stumble stagger fall roll flip crawl lunge pace carry push pull open close
    play act scratch rub touch grab bring land leap duck dodge block shoot flap balance box point bow rest wait
    pause sidestep shuffle strafe twirl pirouette curtsey cartwheel backflip stir paint type rake fish row check
    flex jab hit toss slide extend rise approach face proceed follow pretend perform use cross circle veer travel
    stride sprint dribble putt peek
    hook uppercut
"""
CLOSED = frozenset(
    words_of("""
    a an the his her their its your my our him them it this that these those some any each every both other another
    to from of in on at by with for into onto over under up down out off around round about across along through
    toward towards away back forth forward forwards backward backwards ahead behind left right sideways side front
    as like if so and or but not no very too more again also just there here is are was were be been being has have
    had he she they i you we who which what something someone anything hand hands arm arms leg legs foot feet knee
    knees head shoulder shoulders hip hips elbow elbows chest body torso one two three four five clockwise
    counterclockwise fast slow quick high low himself herself themselves yourself while then when few several time
    times little bit
""")
)
"""Words that do not say what the act is."""
_SUBJECT = re.compile(
    r"^(?:(?:please|now|just|kindly|can you|could you|i want you to|"
    r"(?:make|have|let) (?:him|her|them|it|the \w+)|go ahead and)\b,? *)*"
    r"(?:(?:(?:an?|the|this|that|one) )?(?:(?:young|old|stick|standing) )?"
    r"(?:person|man|woman|figure|character|human|guy|lady|girl|boy|individual|sim|toon|subject|avatar|actor)\b(?!')|"
    r"the robot\b|some(?:one|body)\b|s?he\b|they\b|you\b|i\b|we\b)? *"
    r"(?:(?:who|is|are|was|were|should|must|will|has|also)\b *)*"
    r"(?:standing(?: still| up| upright| in place)?(?: with .{1,30}? sides?)?,? "
    r"(?=(?!with|on|in|up|still)\w+(?:s|ly)\b))?"
    r"(?:(?:appears?|seems?|begins?|began|starts?|started|proceeds?|continues?|tr(?:y|ies)|trying) to (?:be )?)?"
)
APOSTROPHE = "\N{RIGHT SINGLE QUOTATION MARK}"
_OWNER = re.compile(r"\b(?:his|her|their|your|its|my)\b")


def stem(word: str) -> str:
    """The same for a word's inflections; it need not be a word."""
    if re.fullmatch("mop(?:e[sd]?|ing)", word):  # It would be cut to that of mopping.
        return "mope"
    word = _IRREGULAR.get(word, word)
    if (cut := re.sub(r"(?:ing|(?<!e)ed|(?<!s)s)$", "", word)) and len(cut) > 1 and re.search("[aeiouy]", cut):
        word = cut
    return re.sub(r"(.)\1$", r"\1", re.sub(r"(?<=..)e$", "", re.sub(r"(?<=..)(?:y|ie)$", "i", word)))


def stem_set(text: str) -> frozenset[str]:
    return frozenset(map(stem, words_of(text)))


def stems_of(text: str) -> list[str]:
    """Those of the words that say what the act is."""
    return [stem(word) for word in words_of(text) if word not in CLOSED]


@cache
def _verbs() -> dict[str, str]:
    known = [phrase.split()[0] for name in NAMES for phrase in phrases(name)] + [one.split()[0] for one in UNTRAINED]
    return {stem(verb): verb for verb in [*known, *_MORE_VERBS.split()] if verb not in CLOSED}


def verb_of(word: str) -> str | None:
    """Its plain form, if it is a known verb."""
    return None if word in CLOSED else _verbs().get(stem(word))


def without_subject(clause: str) -> str:
    text = " ".join(clause.lower().replace(APOSTROPHE, "'").split()).strip(' .,!;:"')
    return _SUBJECT.sub("", text).strip() or text


def plain(clause: str) -> str:
    """As an order: 'A man is waving his left hand.' gives 'wave the left hand'."""
    words = _OWNER.sub("the", without_subject(clause)).split()
    first = next((index for index, word in enumerate(words) if not word.endswith("ly")), 0)
    if words:
        words[first] = verb_of(words[first]) or words[first]
    return " ".join(words)
