"""The peers, in stock transformers and torch calls. Each returns a function from questions to a result."""

import re

import numpy as np
import torch
import transformers
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def load(source, tuning, dtype=torch.float32):
    """`tuning` names an attention back end, or is "compiled"."""
    transformers.logging.set_verbosity_error()
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(
        source, num_labels=2, attn_implementation="eager" if tuning == "eager" else "sdpa", dtype=dtype
    ).to(DEVICE)
    if tuning == "compiled":
        model.compile(dynamic=True)
    return transformers.AutoTokenizer.from_pretrained(source), model


def windows(tokenizer, data, tuned, batch_size):
    """Batches of (window numbers, inputs): sorted by length if tuned, padded to 384 if not."""
    encoded = tokenizer(
        [each.question for each in data],
        [each.context for each in data],
        **{"truncation": "only_second", "max_length": 384, "stride": 128},
        **{"return_overflowing_tokens": True, "return_offsets_mapping": True},
    )
    lengths = list(map(len, encoded["input_ids"]))
    order = np.argsort(lengths) if tuned else np.arange(len(lengths))
    padding = {"padding": "longest"} if tuned else {"padding": "max_length", "max_length": 384}
    padding["pad_to_multiple_of"] = 8 if DEVICE == "cuda" else None
    batches = []
    for rows in np.split(order, range(batch_size, len(order), batch_size)):
        inputs = {
            name: [encoded[name][row] for row in rows]
            for name in tokenizer.model_input_names
            if name in encoded
        }
        batches.append((rows.tolist(), dict(tokenizer.pad(inputs, return_tensors="np", **padding))))
    return encoded, batches


def on_device(inputs):
    tensors = {name: torch.as_tensor(x) for name, x in inputs.items()}
    return (
        {name: x.pin_memory().cuda(non_blocking=True) for name, x in tensors.items()}
        if DEVICE == "cuda"
        else tensors
    )


def train_transformer(source, batch_size, tuning, bf16):
    """Without any tuning, it is the transformers example's recipe."""
    tuned = bool(tuning)
    tokenizer, model = load(source, tuning)

    def label(encoded, data, row):
        for text, start in data[encoded["overflow_to_sample_mapping"][row]].answers[:1]:
            ends = [encoded.char_to_token(row, place, 1) for place in (start, start + len(text) - 1)]
            if None not in ends:
                return ends
        return [0, 0]

    def train(data, folder=None):
        encoded, batches = windows(tokenizer, data, tuned, batch_size)
        optimizer = torch.optim.AdamW(model.train().parameters(), 3e-5, fused=tuned or None)
        for rows, inputs in batches:
            starts, ends = zip(*(label(encoded, data, row) for row in rows), strict=True)
            with torch.autocast(DEVICE, torch.bfloat16, enabled=bf16):
                loss = model(**on_device(inputs | {"start_positions": starts, "end_positions": ends})).loss
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        for part in (model, tokenizer) if folder else ():
            part.save_pretrained(folder)
        return loss.item()

    return train


def predict_transformer(source, tuning, bf16):
    tokenizer, model = load(source, tuning, torch.bfloat16 if bf16 else torch.float32)

    @torch.inference_mode()
    def logits(inputs):
        return [each.float().cpu().numpy() for each in model(**on_device(inputs)).to_tuple()]

    return predictor(tokenizer, logits, bool(tuning), 128 if DEVICE == "cuda" else 8)


def predictor(tokenizer, logits, tuned, batch_size):
    spans = np.tril(np.triu(np.ones((384, 384), bool)), 29)

    def predict(data):
        encoded, batches = windows(tokenizer, data, tuned, batch_size)
        best = {}
        for rows, inputs in batches:
            for row, start, end in zip(rows, *logits(inputs), strict=True):
                context = np.flatnonzero(np.array(encoded.sequence_ids(row)) == 1)
                legal = spans[: len(context), : len(context)]
                scores = np.where(legal, start[context, None] + end[context], -np.inf)
                first, last = context[list(np.unravel_index(scores.argmax(), scores.shape))]
                example, offsets = (
                    data[encoded["overflow_to_sample_mapping"][row]],
                    encoded["offset_mapping"][row],
                )
                text = example.context[offsets[first][0] : offsets[last][1]]
                found = (scores.max(), text if scores.max() >= start[0] + end[0] else "")
                best[example.id] = max(best.get(example.id, found), found)
        return best

    return predict


class PackedLSTM(nn.Module):
    def __init__(self, width, layers=1):
        super().__init__()
        self.lstm = nn.LSTM(
            width, 100, layers, batch_first=True, bidirectional=True, dropout=0.2 * (layers > 1)
        )

    def forward(self, x, mask):
        packed = pack_padded_sequence(x, mask.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        return nn.functional.dropout(pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0], 0.2)


class CourseBidaf(nn.Module):
    """The architecture of the course's baseline, at hidden size 100."""

    def __init__(self, vectors):
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(vectors)
        self.projection = nn.Linear(vectors.shape[1], 100, bias=False)
        self.highway = nn.ModuleList(nn.Linear(100, 200) for _ in range(2))
        self.encoder, self.modelling, self.ending = PackedLSTM(100), PackedLSTM(800, 2), PackedLSTM(200)
        self.similarity = nn.Parameter(torch.randn(3, 200) / 14)
        self.start, self.end = nn.Linear(1000, 1), nn.Linear(1000, 1)

    def encode(self, words):
        x = self.projection(nn.functional.dropout(self.embedding(words), 0.2))
        for layer in self.highway:
            changed, gate = layer(x).chunk(2, -1)
            x = gate.sigmoid() * changed.relu() + (1 - gate.sigmoid()) * x
        return self.encoder(x, words > 0)

    def forward(self, context, question):
        c, q, mask = self.encode(context), self.encode(question), context > 0
        for_c, for_q, for_both = self.similarity
        similarity = (c @ for_c)[..., None] + (q @ for_q)[:, None] + (c * for_both) @ q.mT
        similarity = similarity.masked_fill(question[:, None] == 0, -1e30)
        a = similarity.softmax(2) @ q
        b = similarity.amax(2).masked_fill(~mask, -1e30).softmax(1)[:, None] @ c
        attended = torch.cat([c, a, c * a, c * b], -1)
        modelled = self.modelling(attended, mask)
        pairs = ((self.start, modelled), (self.end, self.ending(modelled, mask)))
        return [layer(torch.cat([attended, x], -1))[..., 0].masked_fill(~mask, -1e30) for layer, x in pairs]


def train_bidaf(words, vectors):
    rows = {word: row for row, word in enumerate(words, 2)}
    model = CourseBidaf(nn.functional.pad(torch.from_numpy(vectors), (0, 0, 2, 0))).to(DEVICE)

    def split(text):
        return re.findall(r"\w+|\S", text.lower())

    def numbered(texts):
        tensors = [torch.tensor([1, *(rows.get(word, 1) for word in split(text)[:400])]) for text in texts]
        return pad_sequence(tensors, batch_first=True).to(DEVICE)

    def label(example):
        for text, start in example.answers[:1]:
            first = len(split(example.context[:start]))
            return [min(first + 1, 400), min(first + len(split(text)), len(split(example.context)), 400)]
        return [0, 0]

    def train(data):
        optimizer = torch.optim.Adadelta(model.parameters(), 0.5)
        average = {weight: weight.detach().clone() for weight in model.parameters() if weight.requires_grad}
        for order in torch.randperm(len(data)).split(64):
            batch = [data[index] for index in order]
            logits = model(
                numbered(each.context for each in batch), numbered(each.question for each in batch)
            )
            loss = sum(
                map(
                    nn.functional.cross_entropy,
                    logits,
                    torch.tensor(list(map(label, batch)), device=DEVICE).T,
                )
            )
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimizer.step()
            optimizer.zero_grad()
            for weight, mean in average.items():
                mean.lerp_(weight.detach(), 0.001)
        return loss.item()

    return train
