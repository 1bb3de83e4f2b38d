package session

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestHideSecrets(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "client-key-1.pem"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		"agent|--header|Bearer from-a-variable":         "agent|--header|Bearer {{retake:MY_TOKEN}}",
		"env|OPENAI_API_KEY=dummy-0123456789|agent":     "env|OPENAI_API_KEY={{retake:OPENAI_API_KEY}}|agent",
		"agent|--api-key|dummy-0123456789":              "agent|--api-key|{{retake:secret}}",
		"sh|-c|agent --token 'dummy-0123456789' hi":     "sh|-c|agent --token '{{retake:secret}}' hi",
		"curl|-H|Authorization: Bearer dummy-012345678": "curl|-H|Authorization: Bearer {{retake:secret}}",
		"curl|http://me:pw@host/v1?key=dummy-012345678": "curl|http://me:{{retake:secret}}@host/v1?key={{retake:secret}}",

		"curl|http://localhost:8080/v1/chat/completions": "",
		"sh|-c|curl -H \"x-api-key: $SOME_LONG_KEY_1\"":  "",
		"agent|--key|client-key-1.pem":                   "",
		"agent|--max-token=4096|The key: understanding":  "",
	} {
		if want == "" {
			want = given
		}
		got := newCommand(strings.Split(given, "|"), dir, []string{"MY_TOKEN=from-a-variable"}).hideSecrets()
		if !slices.Equal(got, strings.Split(want, "|")) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
