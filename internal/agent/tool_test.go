package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"testing"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/run"
)

func TestTypedTool(t *testing.T) {
	type input struct {
		Do string `json:"do" jsonschema:"what to do"`
		N  int64  `json:"n,omitempty"`
	}
	tool, err := agent.NewTool("act", "Acts.", func(_ context.Context, in *input) (any, error) {
		switch in.Do {
		case "fail":
			return nil, errors.New("it broke")
		case "panic":
			panic("ouch")
		case "nan":
			return math.NaN(), nil
		}
		return in, nil
	})
	must(t, err)
	wantIn(t, string(tool.Schema), `"type":"object"`, `"description":"what to do"`, `"required":["do"]`)
	for arguments, want := range map[string][]string{
		`{"do":"<","n":9007199254740993}`: nil,
		`{}`:                              {"bad arguments for act", `"do"`},
		`{"do":"x","n":"1"}`:              {"/n", "integer"},
		`{"do":"x","extra":1}`:            {"extra"},
		`"{\"do\":"`:                      {"JSON object"},
		`{"do":"fail"}`:                   {"it broke"},
		`{"do":"panic"}`:                  {"act panicked: ouch"},
		`{"do":"nan"}`:                    {"the tool act", "NaN"},
	} {
		call := run.ToolCall{Arguments: json.RawMessage(arguments)}
		must(t, tool.Run(t.Context(), &call))
		if wantIn(t, call.Result.Error, want...); want == nil {
			wantEqual(t, "result", call.Result.Text(), arguments)
		}
	}
}

func TestFunctionsThatMakeNoTool(t *testing.T) {
	_, err := agent.NewTool("a", "", func(context.Context, string) (int, error) { return 0, nil })
	wantIn(t, err, `tool "a"`, "a struct or a map")
	_, err = agent.NewTool("a", "", func(context.Context, struct{ C chan int }) (int, error) { return 0, nil })
	wantIn(t, err, `tool "a"`, "chan int")
	_, err = agent.NewTool("a b", "", func(context.Context, struct{}) (int, error) { return 0, nil })
	wantIn(t, err, `tool "a b"`, "letters")
}
