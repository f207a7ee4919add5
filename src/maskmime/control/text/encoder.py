"""The sentence encoder, all-MiniLM-L6-v2. It is fetched once, the first time that a prompt needs it."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.control.inference.session import open_session
from maskmime.control.inference.weights import checksum
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, norm

NAME = "Xenova/all-MiniLM-L6-v2"
WIDTH = 384
FOLDER_VARIABLE = "MASKMIME_ENCODER"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DESCRIPTION = {"name": NAME, "revision": REVISION, "width": WIDTH}
"""As a card has it."""
_FILES = {
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    "onnx/model.onnx": "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
}
"""With their SHA-256. A classifier's weights mean nothing over other embeddings."""
_BATCH = 64


def _fetch() -> list[Path]:
    if folder := os.environ.get(FOLDER_VARIABLE):
        return [Path(folder) / name for name in _FILES]
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    cached = [try_to_load_from_cache(NAME, name, revision=REVISION) for name in _FILES]
    if all(isinstance(path, str) for path in cached):
        return [Path(str(path)) for path in cached]
    # With no connection, this fails before a download is announced.
    get_hf_file_metadata(hf_hub_url(NAME, "tokenizer.json", revision=REVISION))
    print(f"Downloading the sentence encoder {NAME} from Hugging Face (90 MB, once)", file=sys.stderr, flush=True)
    return [Path(hf_hub_download(NAME, name, revision=REVISION)) for name in _FILES]


@cache
def _encoder() -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    try:
        vocabulary, model = paths = _fetch()
        for path, expected in zip(paths, _FILES.values(), strict=True):
            if checksum(path) != expected:
                raise ValueError(f"delete {path}, which is not that of revision {REVISION[:7]}")
        tokenizer = Tokenizer.from_file(str(vocabulary)).compile()
        session = open_session(model.read_bytes())
    except Exception as error:  # The hub, the tokenizer and ONNX Runtime share no narrower base class.
        raise InputError(
            f"the sentence encoder {NAME} cannot be loaded ({str(error).partition(chr(10))[0][:300]}); connect to "
            f"the internet once, or set {FOLDER_VARIABLE} to a folder that holds its {' and '.join(_FILES)}"
        ) from error
    return tokenizer, session


def embed(sentences: Sequence[str]) -> Array:
    """Unit vectors [N, WIDTH]: the mean over each sentence's tokens."""
    tokenizer, session = _encoder()
    order = np.argsort([len(sentence) for sentence in sentences])
    vectors = np.empty((len(sentences), WIDTH), np.float32)
    for rows in np.split(order, range(_BATCH, len(order), _BATCH)):
        encoded = [tokenizer.encode(sentences[row], padding=None).ids for row in rows]
        lengths = np.array([len(one) for one in encoded])
        mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
        ids = np.zeros_like(mask)
        ids[mask > 0] = np.concatenate(encoded)
        tokens = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        vectors[rows] = (tokens * mask[..., None]).sum(1)
    return np.asarray(vectors / norm(vectors)[:, None])
