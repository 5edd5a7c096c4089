"""Train each named model for a few steps, evaluate it and save it."""

import sys

import models
import torch

for name in sys.argv[2:]:
    model = getattr(models, name)()
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3, betas=(0.5, 0.999))
    for step in range(int(sys.argv[1])):
        optimiser.zero_grad()
        loss = model(torch.randn(8, 16))
        loss.backward()
        optimiser.step()
        print(f"{name} step {step} loss {loss.item():.6f}")
    with torch.no_grad():
        print(f"{name} test loss {model.eval()(torch.randn(8, 16)).item():.6f}")
    torch.save({"model": model.state_dict(), "optimiser": optimiser.state_dict()}, f"{name}.pt")
