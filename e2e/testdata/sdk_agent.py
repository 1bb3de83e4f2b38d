"""A test agent for a fictional shop, on the official Python SDKs.

    python sdk_agent.py messages|chat|responses|chained whole|streamed

"chained" is Responses with previous_response_id. The SDKs are imported where
they are used, since each takes about a second to load.
"""

import json
import sys
from pathlib import Path
from typing import Any

MODEL = "scripted"
SYSTEM = "You are the assistant of a small shop."
REQUEST = "Please order two blue mugs for me."
SCHEMA = {"type": "object", "properties": {"sku": {"type": "string"}}}
RESULTS = {"get_price": {"price": 9}, "check_stock": {"stock": 3}, "place_order": {"placed": True}}


def call_tool(name: str, arguments: str) -> str:
    print(">", name, arguments)
    if name == "place_order":
        Path("orders.jsonl").write_text(arguments + "\n", encoding="utf-8")
    return json.dumps(RESULTS[name])


def messages(streamed: bool) -> None:
    from anthropic import Anthropic

    api = Anthropic().messages
    history: list[Any] = [{"role": "user", "content": REQUEST}]
    request: dict[str, Any] = {
        "model": MODEL,
        "max_tokens": 1024,
        "system": SYSTEM,
        "tools": [{"name": name, "input_schema": SCHEMA} for name in RESULTS],
        "messages": history,
    }
    while True:
        if streamed:
            with api.stream(**request) as stream:
                content = stream.get_final_message().content
        else:
            content = api.create(**request).content
        print(*(block.text for block in content if block.type == "text"))
        results = [
            {
                "type": "tool_result",
                "tool_use_id": block.id,
                "content": call_tool(block.name, json.dumps(block.input)),
            }
            for block in content
            if block.type == "tool_use"
        ]
        if not results:
            return
        history += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


def chat(streamed: bool) -> None:
    from openai import OpenAI

    api = OpenAI().chat.completions
    history: list[Any] = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": REQUEST},
    ]
    tools = [{"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in RESULTS]
    request: dict[str, Any] = {"model": MODEL, "tools": tools, "messages": history}
    while True:
        if streamed:
            with api.stream(**request, stream_options={"include_usage": True}) as stream:
                reply = stream.get_final_completion().choices[0].message
        else:
            reply = api.create(**request).choices[0].message
        print(reply.content or "")
        if not reply.tool_calls:
            return
        history.append(reply)
        for call in reply.tool_calls:
            result = call_tool(call.function.name, call.function.arguments)
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses(streamed: bool, chained: bool) -> None:
    from openai import OpenAI

    api = OpenAI().responses
    request: dict[str, Any] = {
        "model": MODEL,
        "instructions": SYSTEM,
        "tools": [{"type": "function", "name": name, "parameters": SCHEMA} for name in RESULTS],
        "input": [{"role": "user", "content": REQUEST}],
    }
    while True:
        if streamed:
            with api.stream(**request) as stream:
                reply = stream.get_final_response()
        else:
            reply = api.create(**request)
        print(reply.output_text)
        results = [
            {
                "type": "function_call_output",
                "call_id": item.call_id,
                "output": call_tool(item.name, item.arguments),
            }
            for item in reply.output
            if item.type == "function_call"
        ]
        if not results:
            return
        if chained:
            request.update(previous_response_id=reply.id, input=results)
        else:
            request["input"] += [*reply.output, *results]


def main(api: str, mode: str) -> None:
    streamed = mode == "streamed"
    if api == "messages":
        messages(streamed)
    elif api == "chat":
        chat(streamed)
    else:
        responses(streamed, chained=api == "chained")


if __name__ == "__main__":
    main(*sys.argv[1:])
