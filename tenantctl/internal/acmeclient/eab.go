package acmeclient

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/mholt/acmez/v3/acme"
)

var (
	eabLine   = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([\w-]+)(?:[ \t]*[=:][ \t]*|[ \t]+)["']?([^\s"']+)["']?[ \t]*(?:#.*)?$`)
	idName    = regexp.MustCompile(`^(?i)(eab[_-]?)?(id|kid|key[_-]?id)$`)
	keyName   = regexp.MustCompile(`^(?i)(eab[_-]?)?(key|hmac|(h|b64)?mac[_-]?key)$`)
	toURLForm = strings.NewReplacer("+", "-", "/", "_")
)

// ParseEAB reads the credentials of an external account binding: an id and a key, as lines or as JSON, by any of the
// names that CAs give them. Its errors never repeat the text.
func ParseEAB(text string) (*acme.EAB, error) {
	fields, err := eabFields(text)
	if err != nil {
		return nil, err
	}
	var ids, keys []string
	for _, field := range fields {
		name, value := field[0], field[1]
		switch {
		case value == "" || name == "Key" && value == "Value": // The second is the heading of bao's table.
		case idName.MatchString(name):
			ids = append(ids, value)
		case keyName.MatchString(name):
			keys = append(keys, toURLForm.Replace(strings.TrimRight(value, "=")))
		}
	}
	if len(ids) != 1 || len(keys) != 1 {
		return nil, errors.New(
			"it must hold one id and one key: write the lines id=... and key=..., or the same in JSON with no text around it")
	}
	if key, err := base64.RawURLEncoding.DecodeString(keys[0]); err != nil || len(key) == 0 {
		return nil, errors.New("its key is not in base64: copy it as the CA gave it")
	}
	return &acme.EAB{KeyID: ids[0], MACKey: keys[0]}, nil
}

func eabFields(text string) (fields [][2]string, _ error) {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		for _, line := range eabLine.FindAllStringSubmatch(text, -1) {
			fields = append(fields, [2]string{line[1], line[2]})
		}
		return fields, nil
	}
	var object map[string]json.RawMessage
	err := json.Unmarshal([]byte(text), &object)
	if data, wrapped := object["data"]; wrapped { // This is how bao -format=json prints it.
		object = nil
		err = json.Unmarshal(data, &object)
	}
	if err != nil {
		return nil, errors.New("it is not valid JSON: check that it was copied whole")
	}
	for name, raw := range object {
		var value string
		if json.Unmarshal(raw, &value) == nil {
			fields = append(fields, [2]string{name, value})
		}
	}
	return fields, nil
}
