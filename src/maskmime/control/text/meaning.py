"""What the words of one clause mean: a behaviour that the controller has a token for, or an act."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.control.text import encoder
from maskmime.control.text.classifier import PromptClassifier, PromptLabels, load_classifier
from maskmime.control.text.motion_model import Act, MotionModel, caption_digest, load_models
from maskmime.control.text.travel import plain_pace
from maskmime.control.text.words import plain, stem_set, stems_of, without_subject
from maskmime.geometry.rotations import Array
from maskmime.motion.captions.wordings import swap_sides

_LIGHT = stem_set("""
    do play perform go make take use act have give get put be move imitate pretend mime practise practice
""")
"""Verbs that leave it to their object to say what the act is."""
_IDLE = stem_set("""
    a an the to of in on at with like as for and do play be something someone
""")
_NOT_TRAVEL = (
    r"^\w+ (?:the|both) (?:left |right |upper )?(?:arm|hand|leg|foot|feet|torso|head|hip|weight|shoulder)|"
    r"(?:left|right) (?:and|to) (?:left|right)|side to side|forwards? and back|back and for"
)
"""A clause that moves a part, or goes both ways, has the words of a pace and is none."""
_WAY = (
    r" (?:(?:a?round )?in (?:a circle|circles)|to the (?:left|right)|backwards?|sideways|slowly|quickly|\S*clockwise)\b"
)
"""Where and how fast a gait goes, which is no part of what it is."""
_REFERS_BACK = r"\b(?:it|them)\b"
"""Such a clause, as in 'and lowers them', cannot be read by itself."""
_WORD_FOR_WORD = 0.97
_SAME = 0.75
"""A cosine at which two texts say the same, whatever their words."""
_NEAR, _NEAR_WITH_VERB, _NEAR_WITHOUT_VERB = 0.45, 0.6, 0.68
_RIVALRY = 0.1
"""An act is in doubt if one that cannot be done has the same verb and is within this of its cosine."""
_SHARED_WORDS, _SAME_VERB, _AGREED = 0.15, 0.1, 0.05
"""Are added to a wording's cosine: by the share of its words that the prompt has, for having the prompt's verb, and for
meaning what the classifier says."""
_FAMILIAR = 0.7
"""The share of a prompt's words that captions must have used, for it to be read as one of them."""
_CAPTION_MARGIN = 0.08
_CAPTION_NEAR = 0.55
_LIKENESS = 1.5
"""The weight of a caption's likeness of motion, beside its cosine."""
_AS_GOOD = 0.03
_MOST_CAPTIONS = 3


class Meaning(NamedTuple):
    """Labels or an act."""

    labels: PromptLabels = PromptLabels()
    act: Act | None = None
    doubt: str = ""
    """Why this is only the nearest thing that can be done."""

    def __str__(self) -> str:
        return self.act.name if self.act else str(self.labels)


def _telling(text: str) -> list[str]:
    stems = stems_of(text)
    return [word for word in stems if word not in _LIGHT] or stems


def _marking(text: str) -> frozenset[str]:
    """Those of its stems that tell one wording from another."""
    return stem_set(text) - _IDLE


def _akin(one: Meaning, other: Meaning) -> bool:
    if one.act or other.act:
        return one.act == other.act
    return any(index is not None and index == twin for index, twin in zip(one.labels, other.labels, strict=True))


class Lexicon:
    """Every trained wording, of behaviours and of acts, with its embedding and its meaning."""

    def __init__(self, classifier: PromptClassifier, models: tuple[MotionModel, ...]) -> None:
        self.classifier = classifier
        self.models = models
        self.texts: list[str] = []
        self.meanings: list[Meaning] = []
        doubts = {"unshown": "asks for what no clip has shown", "": "asks for what the controller cannot do yet"}
        for model in models:
            for wording, entry in zip(model.wordings, model.meanings.tolist(), strict=False):
                doubt = "" if model.able[entry] else doubts.get(model.forms[entry], doubts[""])
                self.texts.append(wording)
                self.meanings.append(Meaning(act=Act(model, (entry,)), doubt=doubt))
        self.texts += classifier.phrases
        self.meanings += [Meaning(classifier.read(phrase).labels) for phrase in classifier.phrases]
        self.keys = np.concatenate([*(model.keys[: len(model.wordings)] for model in models), classifier.embeddings])
        self.able = np.array([not meaning.doubt for meaning in self.meanings])
        self.rows: dict[str, int] = {}
        for row, text in enumerate(self.texts):
            known = self.rows.setdefault(text, row)
            # What a run's own clips lack, the shipped model may have.
            if self.able[row] and not self.able[known] and self.meanings[row].act:
                self.rows[text] = row
        self.current = np.isin(np.arange(len(self.texts)), list(self.rows.values()))
        self.words = [_marking(text) for text in self.texts]
        self.verbs = [next(iter(_telling(text)), "") for text in self.texts]
        self.unsplit = [text for text in self.rows if re.search(" (and|without|while|after) ", text)] + [
            "back and forth"
        ]
        """The wordings that a parser must leave whole."""

    def exact(self, words: str) -> Meaning | None:
        """Of a trained wording, in any person or tense, which needs no encoder."""
        for text in (words, plain(words), swap_sides(plain(words))):
            if (row := self.rows.get(text)) is not None:
                return (
                    self._nearest_able(self.keys @ self.keys[row], self.meanings[row].doubt)
                    if not self.able[row]
                    else self.meanings[row]
                )
        return None

    def own_caption(self, sentence: str) -> Act | None:
        """The take of a run's caption, given word for word, unless that names a behaviour or an act of the run."""
        run = self.models[0]
        if len(self.models) == 1 or (entry := run.captioned.get(caption_digest(sentence))) is None:
            return None
        named = self.exact(without_subject(sentence))
        taken = named and not named.doubt and (not named.act or named.act.model is run)
        return None if taken or plain_pace(plain(sentence)) else Act(run, (entry,))

    def _nearest_able(self, scores: Array, doubt: str) -> Meaning:
        return self.meanings[int(np.where(self.able & self.current, scores, -1).argmax())]._replace(doubt=doubt)

    def _captioned(self, text: str, embedding: Array) -> tuple[float, Act | None, bool]:
        """The nearest caption's cosine, the takes that fit best, and whether that caption's own can be done."""
        best: tuple[float, Act | None, bool] = -1.0, None, False
        for model in self.models:
            rows = slice(len(model.wordings), None)
            entries, cosines = model.meanings[rows], model.keys[rows] @ embedding
            if model.able[entries].any() and cosines.max() > best[0] + _AS_GOOD:
                scores = np.where(model.able[entries], cosines + _LIKENESS * model.likeness(text, embedding)[rows], -9)
                # A caption that is given word for word is taken at its word.
                scores += 2 * (cosines > _WORD_FOR_WORD) * model.able[entries]
                order = np.argsort(-scores)[:_MOST_CAPTIONS]
                chosen = entries[order[scores[order] > scores.max() - _AS_GOOD]]
                able = cosines[model.able[entries]].max() > cosines.max() - 2 * _CAPTION_MARGIN
                best = float(cosines.max()), Act(model, tuple(chosen.tolist())), bool(able)
        return best

    @lru_cache(maxsize=1024)  # noqa: B019 (lexicons are few, and are themselves kept)
    def meaning(self, words: str, *, named: bool = False) -> Meaning:
        """With `named`, a stretch that is known only by its captions will not do."""
        if found := self.exact(words):
            return found
        text = plain(words)
        if pace := plain_pace(text):
            return Meaning(PromptLabels.of([pace.name]))
        if (found := self.exact(re.sub(_WAY, "", text))) and found.act and found.act.form == "gait":
            return found
        embedding = encoder.embed([text])[0]
        best, known, scores = self._worded(words, embedding)
        cosine, takes, able = self._captioned(text, embedding)
        own = _telling(text)
        unexplained = set(own) - self._said(best)
        familiar = np.mean([any(word in model.vocabulary for model in self.models) for word in own] or [True])
        described = not named and able and cosine > (_CAPTION_NEAR if familiar > _FAMILIAR else _SAME)
        # The more of a prompt that a wording leaves out, the less nearer a caption need be.
        margin = _CAPTION_MARGIN * max(-1, 3 - len(unexplained))
        closer = cosine > (self.keys @ embedding).max() + margin and len(unexplained) > 1
        known &= bool(best.act or best.labels.gesture is not None or not re.search(_NOT_TRAVEL, text))
        if takes and ((cosine > _WORD_FOR_WORD and able and not named) or (described and (closer or not known))):
            return Meaning(act=takes)
        if known and not best.doubt:
            return best
        doubt = best.doubt if known else "is far from all that was trained"
        if takes and closer and not named and len(own) > 2:
            return Meaning(act=takes, doubt=doubt)
        return self._nearest_able(scores, doubt) if best.doubt else best._replace(doubt=doubt)

    def description(self, sentence: str, clauses: Sequence[str], *, numbered: bool) -> Meaning | None:
        """A captioned take for a whole sentence, if its clauses are too loose to do by name. It keeps their doubt."""
        meanings = [self.meaning(clause) for clause in clauses]
        unexplained = sum(
            len(set(_telling(plain(clause))) - self._said(meaning)) + bool(re.search(_REFERS_BACK, clause))
            for clause, meaning in zip(clauses, meanings, strict=True)
            if not plain_pace(plain(clause)) and not self.exact(clause)
        )
        lone = len(clauses) == 1
        if numbered:
            loose = not lone and unexplained > 2
        elif lone:
            # An act, a manner or a gesture is one fixed motion, so it is a poor answer as soon as a word is left over.
            labels = meanings[0].labels
            only_pace = not meanings[0].act and labels.manner is None and labels.gesture is None
            loose = unexplained > (1 if only_pace else 0)
        else:
            loose = unexplained > 1 or any(meaning.act and meaning.act.form == "captioned" for meaning in meanings)
        if not loose:
            return None
        embedding = encoder.embed([plain(sentence)])[0]
        cosine, takes, able = self._captioned(plain(sentence), embedding)
        if not able or cosine < max(_CAPTION_NEAR, lone * (self.keys @ embedding).max()):
            return None
        doubts = (meaning.doubt for meaning in meanings if lone or meaning.doubt.startswith("asks"))
        return Meaning(act=takes, doubt=next(doubts, "is too loose for its numbers to be held to" * numbered))

    def _said(self, meaning: Meaning) -> set[str]:
        """The words of all its wordings."""
        kin = (words for words, other in zip(self.words, self.meanings, strict=True) if _akin(meaning, other))
        return {word for words in kin for word in words}

    def _worded(self, words: str, embedding: Array) -> tuple[Meaning, bool, Array]:
        """What the nearest wording means, whether that is near enough, and every wording's score."""
        text = plain(words)
        own, head = _marking(text), next(iter(_telling(text)), "")
        cosines = self.keys @ embedding
        shares = np.array([len(known & own) / max(1, len(known)) for known in self.words])
        scores = cosines + _SHARED_WORDS * shares + _SAME_VERB * np.array([head in known for known in self.words])
        labels, foreign = self.classifier.read(words)
        if not foreign:
            # Among the behaviours, the classifier has the say.
            agreed = np.array([_akin(Meaning(labels), meaning) for meaning in self.meanings])
            scores += np.where(agreed, _AGREED, [0 if meaning.act else -1 for meaning in self.meanings])
        row = int(np.where(self.current, scores, -1).argmax())
        best, cosine, share = self.meanings[row], cosines[row], shares[row]
        known = (
            cosine > _SAME
            or (share == 1 and cosine > _NEAR)
            or (head in self._said(best) and scores[row] > _NEAR_WITH_VERB)
        )
        paired = not foreign and labels.gesture is not None and labels[:2] != (None, None)
        if best.act and paired and share < 1 and best.act.form == "gait":
            # Such as 'walk with the hands on the hips'.
            return Meaning(labels), True, scores
        if best.act and cosine <= _SAME and not (share == 1 and cosine > _NEAR and len(self.words[row]) > 1):
            # A shared word is not enough: 'swing on a trapeze' is no 'push a swing', nor 'hang from a ledge' a picture.
            same_verb = np.array([verb == head for verb in self.verbs])
            own_verb = any(same_verb[other] for other, meaning in enumerate(self.meanings) if meaning == best)
            rivalled = share < 1 and (cosines > cosine - _RIVALRY)[same_verb & ~self.able & self.current].any()
            known = (known and (own_verb or share == 1)) or (share >= 0.5 and cosine > _NEAR_WITHOUT_VERB)
            return best, bool(known and (best.doubt or not rivalled)), scores
        if best.act:
            return best, bool(known), scores
        if foreign:
            return best, bool(cosine > _SAME or (share == 1 and head in self.words[row] and cosine > _NEAR)), scores
        # It is apt to hear a pace in a word such as 'quickly' or 'left', or in somebody's face.
        if labels.gesture is not None and not (
            self._said(Meaning(PromptLabels(labels.pace))) & set(_telling(re.sub(r"\w+ly\b| face\b", "", text)))
        ):
            labels = labels._replace(pace=None)
        return Meaning(labels), bool(known or scores[row] > _NEAR_WITH_VERB), scores


_lexicon = lru_cache(maxsize=4)(Lexicon)


def load_lexicon(weights: str | Path | None) -> Lexicon:
    return _lexicon(load_classifier(weights), load_models(weights))
