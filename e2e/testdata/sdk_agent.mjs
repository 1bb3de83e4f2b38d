// A test agent for a fictional shop, on the official Node SDKs.
//
//     node sdk_agent.mjs messages|chat|responses|chained whole|streamed
//
// "chained" is Responses with previous_response_id.

import { writeFileSync } from "node:fs";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const model = "scripted";
const system = "You are the assistant of a small shop.";
const content = "Please order two blue mugs for me.";
const schema = /** @type {const} */ ({ type: "object", properties: { sku: { type: "string" } } });
/** @type {Record<string, object>} */
const results = { get_price: { price: 9 }, check_stock: { stock: 3 }, place_order: { placed: true } };
const names = Object.keys(results);

const [api, mode] = process.argv.slice(2);
const streamed = mode === "streamed";

/**
 * @param {string} name
 * @param {string} args
 */
function callTool(name, args) {
  console.log(">", name, args);
  if (name === "place_order") writeFileSync("orders.jsonl", args + "\n");
  return JSON.stringify(results[name]);
}

async function messages() {
  const client = new Anthropic().messages;
  /** @type {Anthropic.MessageCreateParamsNonStreaming} */
  const request = {
    model,
    max_tokens: 1024,
    system,
    tools: names.map((name) => ({ name, input_schema: schema })),
    messages: [{ role: "user", content }],
  };
  for (;;) {
    const reply = await (streamed ? client.stream(request).finalMessage() : client.create(request));
    /** @type {Anthropic.ToolResultBlockParam[]} */
    const answers = [];
    for (const block of reply.content) {
      if (block.type === "text") console.log(block.text);
      if (block.type !== "tool_use") continue;
      const result = callTool(block.name, JSON.stringify(block.input));
      answers.push({ type: "tool_result", tool_use_id: block.id, content: result });
    }
    if (answers.length === 0) return;
    request.messages.push(
      { role: "assistant", content: reply.content },
      { role: "user", content: answers },
    );
  }
}

async function chat() {
  const client = new OpenAI().chat.completions;
  /** @type {Omit<OpenAI.ChatCompletionCreateParams, "stream">} */
  const request = {
    model,
    tools: names.map((name) => ({ type: "function", function: { name, parameters: schema } })),
    messages: [
      { role: "system", content: system },
      { role: "user", content },
    ],
  };
  for (;;) {
    const { choices } = await (streamed
      ? client.stream(request).finalChatCompletion()
      : client.create(request));
    const reply = choices[0].message;
    console.log(reply.content ?? "");
    if (!reply.tool_calls?.length) return;
    request.messages.push(reply);
    for (const call of reply.tool_calls) {
      if (call.type !== "function") continue;
      const result = callTool(call.function.name, call.function.arguments);
      request.messages.push({ role: "tool", tool_call_id: call.id, content: result });
    }
  }
}

async function responses() {
  const client = new OpenAI().responses;
  /** @type {OpenAI.Responses.FunctionTool[]} */
  const tools = names.map((name) => ({ type: "function", name, parameters: schema, strict: false }));
  /** @type {{ input: OpenAI.Responses.ResponseInput, previous_response_id?: string }} */
  let state = { input: [{ role: "user", content }] };
  for (;;) {
    const request = { model, instructions: system, tools, ...state };
    const reply = await (streamed ? client.stream(request).finalResponse() : client.create(request));
    const items = /** @type {OpenAI.Responses.ResponseInput} */ (reply.output);
    console.log(reply.output_text);
    /** @type {OpenAI.Responses.ResponseInput} */
    const answers = [];
    for (const item of items) {
      if (item.type !== "function_call") continue;
      const output = callTool(item.name, item.arguments);
      answers.push({ type: "function_call_output", call_id: item.call_id, output });
    }
    if (answers.length === 0) return;
    state =
      api === "chained"
        ? { previous_response_id: reply.id, input: answers }
        : { input: [...state.input, ...items, ...answers] };
  }
}

await (api === "messages" ? messages() : api === "chat" ? chat() : responses());
