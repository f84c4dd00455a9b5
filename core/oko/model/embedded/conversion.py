"""SmolLM2's safetensors as a GGUF file. conda-forge's llama.cpp has no converter."""

import json
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from oko.fields import Record
from oko.refusals import Refusal

# A processor writes as fast as it can read the weights, so half the bits is twice the speed.
_LAYERS = gguf.GGMLQuantizationType.Q4_0
_EMBEDDINGS = gguf.GGMLQuantizationType.Q8_0


def convert(folder: Path) -> Path:
    config, tokenizer, chat = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    if config.get("model_type") != "llama" or "chat_template" not in chat:
        raise Refusal("this is not an instruct model of the SmolLM2 family; give a GGUF file")
    target = folder / "converted.gguf"
    writer = gguf.GGUFWriter(target, "llama")
    _describe_network(writer, config)
    _describe_tokenizer(writer, config, tokenizer, chat["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in _tensors(folder / "model.safetensors", config):
        stored_as = str(names.get_name(name, (".weight",)))
        if weights.ndim == 2:
            precision = _LAYERS if stored_as.startswith("blk.") else _EMBEDDINGS
            writer.add_tensor(stored_as, gguf.quantize(weights, precision), raw_dtype=precision)
        else:
            writer.add_tensor(stored_as, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


def _describe_network(writer: gguf.GGUFWriter, config: Record) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, config: Record, tokenizer: Record, template: str
) -> None:
    numbers, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(numbers, key=numbers.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)


def _tensors(path: Path, config: Record) -> Iterator[tuple[str, NDArray[np.float32]]]:
    raw = np.memmap(path, np.uint8, "r")
    data_start = 8 + int(raw[:8].view("<u8")[0])
    header = json.loads(bytes(raw[8:data_start]))
    header.pop("__metadata__", None)
    rotary_heads = {
        "q_proj": config["num_attention_heads"],
        "k_proj": config["num_key_value_heads"],
    }
    for name, tensor in header.items():
        if tensor["dtype"] != "BF16":
            raise Refusal(f"{name} is {tensor['dtype']}, and Oko converts BF16; give a GGUF file")
        start, end = (data_start + offset for offset in tensor["data_offsets"])
        # A bfloat16 is the upper half of a float32.
        weights = (raw[start:end].view("<u2").astype("<u4") << 16).view("<f4")
        weights = weights.reshape(tensor["shape"])
        if heads := rotary_heads.get(name.split(".")[-2]):  # llama.cpp interleaves their halves
            halves = weights.reshape(heads, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        yield name, np.asarray(weights)
