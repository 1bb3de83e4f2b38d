// A shop assistant on Anthropic Messages, streaming. The shop is fictional.
//
//     node agent.mjs ["a customer's message"]
//
// ANTHROPIC_MODEL names the model.

import { appendFileSync } from "node:fs";
import Anthropic from "@anthropic-ai/sdk";

const MODEL = process.env.ANTHROPIC_MODEL ?? "claude-haiku-4-5";
const MAX_TURNS = 10;
const SYSTEM =
  "You are the assistant of a small shop. Use one tool at a time. Before you order, " +
  "find the product, get its price and check its stock. Answer briefly.";
const REQUEST = "Please order two blue mugs for me.";

const PRODUCTS = [
  { sku: "MUG-1", name: "blue mug", price: 9, stock: 3 },
  { sku: "MUG-2", name: "red mug", price: 9, stock: 0 },
  { sku: "POT-1", name: "teapot", price: 24, stock: 5 },
];

/** @param {string} sku */
function product(sku) {
  const found = PRODUCTS.find((p) => p.sku === sku);
  if (!found) throw new Error(`no product ${sku}`);
  return found;
}

/**
 * @typedef {{ query: string, sku: string, quantity: number }} Input
 * @typedef {{ description: string, properties: object, run: (input: Input) => unknown }} Tool
 */

/** @type {Record<string, Tool>} */
const TOOLS = {
  find_product: {
    description: "Find products by name.",
    properties: { query: { type: "string" } },
    run({ query }) {
      const words = query.toLowerCase();
      const found = PRODUCTS.filter(({ name }) => words.includes(name) || name.includes(words));
      return found.map(({ sku, name }) => ({ sku, name }));
    },
  },
  get_price: {
    description: "Get a product's price in euros.",
    properties: { sku: { type: "string" } },
    run: ({ sku }) => ({ price: product(sku).price }),
  },
  check_stock: {
    description: "Count how many of a product are in stock.",
    properties: { sku: { type: "string" } },
    run: ({ sku }) => ({ stock: product(sku).stock }),
  },
  place_order: {
    description: "Order a product.",
    properties: { sku: { type: "string" }, quantity: { type: "integer" } },
    run({ sku, quantity }) {
      const order = { sku, quantity, total: product(sku).price * quantity };
      appendFileSync("orders.jsonl", JSON.stringify(order) + "\n");
      return order;
    },
  },
};

/**
 * Runs a tool. A mistake goes back to the model, which can try again.
 * @param {Anthropic.ToolUseBlock} call
 * @returns {Anthropic.ToolResultBlockParam}
 */
function callTool({ id, name, input }) {
  console.log(`> ${name} ${JSON.stringify(input)}`);
  try {
    const result = TOOLS[name].run(/** @type {Input} */ (input));
    return { type: "tool_result", tool_use_id: id, content: JSON.stringify(result) };
  } catch (error) {
    return { type: "tool_result", tool_use_id: id, content: String(error), is_error: true };
  }
}

async function main() {
  const client = new Anthropic();
  /** @type {Anthropic.Tool[]} */
  const tools = Object.entries(TOOLS).map(([name, { description, properties }]) => ({
    name,
    description,
    input_schema: { type: "object", properties, required: Object.keys(properties) },
  }));
  /** @type {Anthropic.MessageParam[]} */
  const messages = [{ role: "user", content: process.argv.slice(2).join(" ") || REQUEST }];

  for (let turn = 0; turn < MAX_TURNS; turn++) {
    const { content } = await client.messages
      .stream({ model: MODEL, max_tokens: 1024, system: SYSTEM, tools, messages })
      .on("text", (text) => process.stdout.write(text))
      .finalMessage();
    if (content.some((block) => block.type === "text")) console.log();

    const calls = content.filter((block) => block.type === "tool_use");
    if (calls.length === 0) return;
    messages.push({ role: "assistant", content }, { role: "user", content: calls.map(callTool) });
  }
  throw new Error(`No answer after ${MAX_TURNS} turns.`);
}

await main();
