import pytest
import torch

from thinkaloud.nets.pretrained import Pretrained

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "go", "left", "right", "turn", "to", "##s"]


@pytest.fixture
def tiny_model(tmp_path, monkeypatch):
    """A folder with a random BERT."""
    import transformers

    monkeypatch.setattr(Pretrained, "_address", tmp_path / "address")
    torch.manual_seed(0)
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 16}
    config = transformers.BertConfig(
        vocab_size=len(WORDS), hidden_size=16, intermediate_size=16, **sizes
    )
    folder = tmp_path / "models" / "tiny"
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(WORDS)})
    tokenizer.save_pretrained(folder)
    return folder
