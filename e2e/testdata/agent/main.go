// Agent is a small chat agent with a shell tool, for the tests to record. Its
// prompts are its arguments, or else the lines of stdin. Its system prompt is
// system.txt, if there is one. It speaks OpenAI Chat Completions.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Calls   []call `json:"tool_calls,omitempty"`
	CallID  string `json:"tool_call_id,omitempty"`
}

type call struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type agent struct {
	url, key, header string
	trace, stream    bool
	limit, replies   int
	messages         []message
}

func main() {
	var a agent
	flag.StringVar(&a.url, "url", os.Getenv("OPENAI_BASE_URL"), "the base URL, which may have a query")
	flag.StringVar(&a.key, "api-key", os.Getenv("OPENAI_API_KEY"), "the key")
	flag.StringVar(&a.header, "header", "", "one more header, as 'Name: value'")
	flag.BoolVar(&a.trace, "trace", false, "put a random id in each request")
	flag.BoolVar(&a.stream, "stream", false, "ask for a stream, and only print it")
	flag.IntVar(&a.limit, "limit", 0, "stop after this many replies")
	login := flag.Bool("login", false, "first ask for a password")
	dial := flag.String("dial", "", "only print what a server says, given as NETWORK,ADDRESS")
	flag.Parse()

	var err error
	if network, address, ok := strings.Cut(*dial, ","); ok {
		listenTo(network, address)
	} else {
		err = a.run(flag.Args(), *login)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "agent:", err)
		os.Exit(3)
	}
}

func listenTo(network, address string) {
	conn, err := net.Dial(network, address)
	if err != nil {
		fmt.Print("unreachable")
		return
	}
	defer conn.Close()
	_, _ = io.Copy(os.Stdout, conn) // what came is the result
}

func (a *agent) run(prompts []string, login bool) error {
	system, _ := os.ReadFile("system.txt") // optional
	a.messages = []message{{Role: "system", Content: cmp.Or(string(system), "You keep a fictional shop.")}}
	lines := bufio.NewScanner(os.Stdin)
	if login {
		if err := askPassword(lines); err != nil {
			return err
		}
	}
	for _, prompt := range prompts {
		if err := a.answer(prompt); err != nil {
			return err
		}
	}
	for len(prompts) == 0 {
		if fmt.Print("you> "); !lines.Scan() {
			break
		}
		if err := a.answer(lines.Text()); err != nil {
			return err
		}
	}
	return lines.Err()
}

func askPassword(lines *bufio.Scanner) error {
	stty := func(mode string) error {
		cmd := exec.Command("stty", mode)
		cmd.Stdin = os.Stdin
		return cmd.Run()
	}
	if err := stty("-echo"); err != nil {
		return fmt.Errorf("turn echo off: %w", err)
	}
	fmt.Print("Password: ")
	lines.Scan()
	fmt.Printf("(%d characters)\n", len(lines.Text()))
	return stty("echo")
}

func (a *agent) answer(prompt string) error {
	a.messages = append(a.messages, message{Role: "user", Content: prompt})
	for a.limit == 0 || a.replies < a.limit {
		reply, err := a.ask()
		if err != nil {
			return err
		}
		a.replies++
		fmt.Printf("reply %d: %s\n", a.replies, reply.Content)
		if a.messages = append(a.messages, reply); len(reply.Calls) == 0 {
			break
		}
		for _, c := range reply.Calls {
			var arguments struct{ Command string }
			if err := json.Unmarshal([]byte(c.Function.Arguments), &arguments); err != nil {
				return err
			}
			out, err := exec.Command("sh", "-c", arguments.Command).CombinedOutput()
			if err != nil {
				out = append(out, err.Error()...)
			}
			a.messages = append(a.messages, message{Role: "tool", CallID: c.ID, Content: string(out)})
		}
	}
	return nil
}

func (a *agent) ask() (message, error) {
	request := map[string]any{
		"model": "scripted-1", "messages": a.messages, "stream": a.stream,
		"tools": json.RawMessage(`[{"type":"function","function":{"name":"shell","parameters":{"type":"object"}}}]`),
	}
	if a.trace {
		request["audit"] = map[string]string{"trace": "req-" + rand.Text()}
	}
	body, err := a.post(request)
	if err != nil || a.stream {
		return message{Role: "assistant", Content: string(body)}, err
	}
	var reply struct{ Choices [1]struct{ Message message } }
	err = json.Unmarshal(body, &reply)
	return reply.Choices[0].Message, err
}

func (a *agent) post(request any) ([]byte, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	base, query, _ := strings.Cut(a.url, "?")
	req, err := http.NewRequest(http.MethodPost, strings.TrimSuffix(base+"/chat/completions?"+query, "?"), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if a.key != "" {
		req.Header.Set("Authorization", "Bearer "+a.key)
	}
	if name, value, ok := strings.Cut(a.header, ": "); ok {
		req.Header.Set(name, value)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return nil, fmt.Errorf("%w, after %q", err, body)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", resp.Status, body)
	}
	return body, nil
}
