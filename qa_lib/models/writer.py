"""Sample a short text for each prompt, from a model with an encoder and a decoder."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from qa_lib.models.embedders.checkpoint import load_generator
from qa_lib.models.hardware import find_device

LONGEST = 24  # tokens; the few questions that are longer ramble
CHOICES, TEMPERATURE = 10, 0.7


class Writer:
    """transformers' `generate` would encode padding, go on with ended texts, and draw among all tokens."""

    def __init__(self, name: str, device: str) -> None:
        self.tokenizer, model = load_generator(name)
        self.model = model.to(find_device(device))

    @torch.inference_mode()
    def __call__(self, prompts: list[str], seed: int) -> list[str]:
        settings, device = self.model.generation_config, self.model.device
        states, mask = self._encoded(prompts)
        tokens = torch.full((len(prompts), LONGEST + 1), settings.decoder_start_token_id, device=device)
        rows, cache = torch.arange(len(prompts), device=device), None
        going, chance = torch.ones_like(rows).bool(), torch.Generator(device).manual_seed(seed)
        for step in range(LONGEST):
            output = self.model(
                attention_mask=mask,
                encoder_outputs=(states,),
                decoder_input_ids=tokens[rows, step, None],
                cache=cache,
                use_cache=True,
            )
            cache, (logits, best) = output.cache, output.logits[:, -1].topk(CHOICES)
            drawn = best.gather(1, (logits / TEMPERATURE).softmax(1).multinomial(1, generator=chance))[:, 0]
            tokens[rows, step + 1] = drawn.where(going, settings.pad_token_id)
            going &= drawn != settings.eos_token_id
            if not going.any():
                break
            if going.float().mean() < 0.8:  # copying the cache costs too much to do at each step
                cache.batch_select_indices(going)
                rows, states, mask, going = (each[going] for each in (rows, states, mask, going))
        return [text.strip() for text in self.tokenizer.batch_decode(tokens, skip_special_tokens=True)]

    def _encoded(self, prompts: list[str]) -> tuple[Tensor, Tensor]:
        inputs = self.tokenizer(prompts, padding=True, return_tensors="pt").to(self.model.device)
        pairs = zip(inputs.input_ids, inputs.attention_mask.bool(), strict=True)
        states = [self.model.get_encoder()(ids[real][None]).last_hidden_state[0] for ids, real in pairs]
        return pad_sequence(states, True, padding_side=self.tokenizer.padding_side), inputs.attention_mask
