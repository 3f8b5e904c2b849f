"""Live `nn.Module`s, which say more than their state dicts do."""
