"""Safetensors to GGUF, on a network of one tensor."""

import json
import struct

import gguf
import numpy as np

from oko.model.embedded.conversion import convert

CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "hidden_size": 32,
    "intermediate_size": 64,
    "rope_theta": 10000.0,
    "rms_norm_eps": 1e-5,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
TOKENIZER = {
    "model": {"vocab": {"<s>": 0, "a": 1, "aa": 2}, "merges": [["a", "a"]]},
    "added_tokens": [{"content": "<s>", "special": True}],
}


def test_each_heads_halves_are_interleaved_and_the_weights_survive(tmp_path):
    documents = {
        "config": CONFIG,
        "tokenizer": TOKENIZER,
        "tokenizer_config": {"chat_template": "x"},
    }
    for name, content in documents.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    rows = np.repeat(np.arange(8, dtype="<f4"), 32)
    data = (rows.view("<u4") >> 16).astype("<u2").tobytes()
    tensor = {"dtype": "BF16", "shape": [8, 32], "data_offsets": [0, len(data)]}
    header = json.dumps({"model.layers.0.self_attn.q_proj.weight": tensor}).encode()
    (tmp_path / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)

    [stored] = gguf.GGUFReader(convert(tmp_path)).tensors

    assert stored.name == "blk.0.attn_q.weight"
    weights = gguf.dequantize(stored.data, stored.tensor_type)
    assert weights[:, 0].round(1).tolist() == [0, 2, 1, 3, 4, 6, 5, 7]
