package providertest

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"
	"net/http"
)

// writeModels lists one model, with the fields of both providers.
func writeModels(w http.ResponseWriter) {
	const id = "scripted"
	writeJSON(w, http.StatusOK, object{
		"object": "list", "has_more": false, "first_id": id, "last_id": id,
		"data": []object{{
			"id": id, "object": "model", "created": 0, "owned_by": "providertest",
			"type": "model", "display_name": "Scripted model", "created_at": "1970-01-01T00:00:00Z",
		}},
	})
}

func writeEmbeddings(w http.ResponseWriter, r *http.Request, body []byte) {
	var req struct {
		Model    string `json:"model"`
		Input    texts  `json:"input"`
		Encoding string `json:"encoding_format"`
	}
	if err := json.Unmarshal(body, &req); err != nil {
		writeError(w, r, http.StatusBadRequest, "read the request: "+err.Error())
		return
	}
	data := []object{}
	for i, text := range req.Input {
		data = append(data, object{"object": "embedding", "index": i, "embedding": embed(text, req.Encoding)})
	}
	usage := object{"prompt_tokens": tokens(len(body)), "total_tokens": tokens(len(body))}
	writeJSON(w, http.StatusOK, object{"object": "list", "model": req.Model, "data": data, "usage": usage})
}

// texts is a list of strings, for which one string may stand.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*t = make(texts, 1)
		return json.Unmarshal(data, &(*t)[0])
	}
	return json.Unmarshal(data, (*[]string)(t))
}

// embed returns eight numbers that depend only on text.
func embed(text, encoding string) any {
	sum := sha256.Sum256([]byte(text))
	var vector []float32
	var packed []byte
	for _, b := range sum[:8] {
		x := float32(b) / 256
		vector = append(vector, x)
		packed = binary.LittleEndian.AppendUint32(packed, math.Float32bits(x))
	}
	if encoding == "base64" {
		return base64.StdEncoding.EncodeToString(packed)
	}
	return vector
}
