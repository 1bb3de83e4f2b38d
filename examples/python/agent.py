"""A shop assistant on OpenAI Chat Completions. The shop is fictional.

    python agent.py ["a customer's message"]

OPENAI_BASE_URL points it at any compatible server, such as llama.cpp or Ollama,
and OPENAI_MODEL names the model.
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from openai import OpenAI
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam

MODEL = os.environ.get("OPENAI_MODEL", "gpt-5-mini")
MAX_TURNS = 10
SYSTEM = (
    "You are the assistant of a small shop. Use one tool at a time. Before you order, "
    "find the product, get its price and check its stock. Answer briefly."
)
REQUEST = "Please order two blue mugs for me."

NAMES = {"MUG-1": "blue mug", "MUG-2": "red mug", "POT-1": "teapot"}
PRICES = {"MUG-1": 9, "MUG-2": 9, "POT-1": 24}
STOCK = {"MUG-1": 3, "MUG-2": 0, "POT-1": 5}


def find_product(query: str) -> object:
    """Find products by name."""
    found = [sku for sku, name in NAMES.items() if name in query.lower() or query.lower() in name]
    return [{"sku": sku, "name": NAMES[sku]} for sku in found]


def get_price(sku: str) -> object:
    """Get a product's price in euros."""
    return {"price": PRICES[sku]}


def check_stock(sku: str) -> object:
    """Count how many of a product are in stock."""
    return {"stock": STOCK[sku]}


def place_order(sku: str, quantity: int) -> object:
    """Order a product."""
    order = {"sku": sku, "quantity": quantity, "total": PRICES[sku] * quantity}
    with Path("orders.jsonl").open("a", encoding="utf-8") as orders:
        orders.write(json.dumps(order) + "\n")
    return order


TOOLS: dict[str, Callable[..., object]] = {
    tool.__name__: tool for tool in (find_product, get_price, check_stock, place_order)
}


def describe(tool: Callable[..., object]) -> ChatCompletionFunctionToolParam:
    """Describe a function to the model, from its docstring and annotations."""
    properties = {
        name: {"type": "integer" if kind is int else "string"}
        for name, kind in tool.__annotations__.items()
        if name != "return"
    }
    return {
        "type": "function",
        "function": {
            "name": tool.__name__,
            "description": tool.__doc__ or "",
            "parameters": {"type": "object", "properties": properties, "required": [*properties]},
        },
    }


def call_tool(name: str, arguments: str) -> str:
    """Run a tool. A mistake goes back to the model, which can try again."""
    try:
        return json.dumps(TOOLS[name](**json.loads(arguments)))
    except (KeyError, TypeError, ValueError) as error:
        return json.dumps({"error": repr(error)})


def main() -> None:
    client = OpenAI()
    messages: list[ChatCompletionMessageParam] = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": " ".join(sys.argv[1:]) or REQUEST},
    ]
    for _ in range(MAX_TURNS):
        completion = client.chat.completions.create(
            model=MODEL, messages=messages, tools=[describe(tool) for tool in TOOLS.values()]
        )
        reply = completion.choices[0].message
        if reply.content:
            print(reply.content)
        calls = [call for call in reply.tool_calls or [] if call.type == "function"]
        if not calls:
            return
        messages.append(
            {
                "role": "assistant",
                "content": reply.content,
                "tool_calls": [
                    {
                        "id": call.id,
                        "type": "function",
                        "function": {
                            "name": call.function.name,
                            "arguments": call.function.arguments,
                        },
                    }
                    for call in calls
                ],
            }
        )
        for call in calls:
            print(f"> {call.function.name} {call.function.arguments}")
            result = call_tool(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    sys.exit(f"No answer after {MAX_TURNS} turns.")


if __name__ == "__main__":
    main()
