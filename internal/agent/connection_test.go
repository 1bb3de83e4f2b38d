package agent_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/settings"
)

func TestChooseModel(t *testing.T) {
	const elsewhere = "OPENAI_BASE_URL=http://127.0.0.1:1/v1 "
	for _, c := range []struct{ env, name, want string }{
		{"ANTHROPIC_API_KEY=k OPENAI_API_KEY=k", "", "messages claude-sonnet-4-6"},
		{"OPENAI_API_KEY=k", "", "responses gpt-5.2"},
		{"RUNSPACE_MODEL=o3", "", "responses o3"},
		{"RUNSPACE_MODEL=o3 RETAKE_MODEL=claude-opus-5", "", "messages claude-opus-5"},
		{"RETAKE_MODEL=o3", "scripted", "messages scripted"},
		{"", "anthropic/kimi", "messages kimi"},
		{"", "openai/novel", "responses novel"},
		{elsewhere, "gpt-5.2", "responses gpt-5.2"},
		{elsewhere, "openai/openai/gpt-5", "chat openai/gpt-5"},
		{elsewhere, "openai/gpt-oss-20b", "chat gpt-oss-20b"},
		{elsewhere + "RETAKE_OPENAI_API=chat", "gpt-4o", "chat gpt-4o"},
		{"RETAKE_OPENAI_API=soap", "gpt-4o", "set it to chat or responses"},
		{"", "llama", "anthropic/NAME, openai/NAME"},
		{"", "openai/", "unknown model"},
		{"", "", "ANTHROPIC_API_KEY or OPENAI_API_KEY"},
	} {
		m, err := agent.ChooseModel(settings.Load(t.TempDir(), strings.Fields(c.env)), c.name)
		if wantEqual(t, "no key", errors.Is(err, agent.ErrNoKey), c.env+c.name == ""); err != nil {
			wantIn(t, err, c.want)
		} else {
			wantEqual(t, "model", string(m.Format)+" "+m.Name, c.want)
		}
	}
}

func TestWhichKeyGoesWhere(t *testing.T) {
	const address = "OPENAI_BASE_URL=http://127.0.0.1:1/v1"
	for _, c := range []struct{ env, file, key string }{
		{"", "", ""},
		{"OPENAI_API_KEY=mine", "", "mine"},
		{"OPENAI_API_KEY=mine " + address, "OPENAI_API_KEY=filed", "mine"},
		{"OPENAI_API_KEY=mine", address, ""},
		{"OPENAI_API_KEY=mine", address + "\nOPENAI_API_KEY=filed", "filed"},
		{"OPENAI_API_KEY=mine", address + "\nOPENAI_API_KEY=${OPENAI_API_KEY}", ""},
		{"OPENAI_API_KEY=mine", "OPENAI_BASE_URL=https://api.openai.com/v1", "mine"},
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(c.file), 0o600))
		t.Setenv("OPENAI_API_KEY", "mine")
		conn, err := agent.Connect(settings.Load(dir, strings.Fields(c.env)), gpt)
		wantEqual(t, c.env+" and "+c.file, []any{conn.Key, errors.Is(err, agent.ErrNoKey)}, []any{c.key, c.key == ""})
		if err != nil {
			wantIn(t, err, "OPENAI_API_KEY")
		}
	}
}
