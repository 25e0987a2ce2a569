package feed

import (
	"encoding/json"
	"strings"
)

// MarshalJSON writes the algorithm as the contract has it, with no final dot.
func (k Key) MarshalJSON() ([]byte, error) {
	type plain Key
	return json.Marshal(struct {
		plain
		Algorithm string `json:"algorithm,omitempty"`
	}{plain(k), strings.TrimSuffix(k.Algorithm.String(), ".")})
}
