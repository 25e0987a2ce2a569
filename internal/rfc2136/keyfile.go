package rfc2136

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/miekg/dns"
)

const keyForm = `key "NAME" { algorithm hmac-sha256; secret "BASE64"; };`

// A token is a comment, a quoted string, a word or one other character.
// Base64 holds slashes, so only a token's start can open a comment.
var keyToken = regexp.MustCompile(`(?s)/\*.*?\*/|(?:#|//)[^\n]*|"[^"]*"|[^\s\p{Z}{};"#]+|[^\s\p{Z}]`)

// ParseKeyFile reads one key in BIND's format, as tsig-keygen and the engine's key_file write it.
// Comments, and text around the key, are skipped. Its errors never quote the file.
func ParseKeyFile(text string) (Key, error) {
	text = strings.NewReplacer("“", `"`, "”", `"`).Replace(text) // Mail and chat programs change quotes to these.
	var tokens []string
	for _, token := range keyToken.FindAllString(text, -1) {
		if !strings.HasPrefix(token, "#") && !strings.HasPrefix(token, "//") && !strings.HasPrefix(token, "/*") {
			tokens = append(tokens, token)
		}
	}
	var found Key
	for i := 0; i+2 < len(tokens); i++ {
		if !strings.EqualFold(tokens[i], "key") || tokens[i+2] != "{" {
			continue
		}
		key, err := parseKey(tokens[i+1], tokens[i+3:])
		if err != nil {
			return Key{}, err
		}
		if found != (Key{}) && found != key {
			return Key{}, errors.New("there is more than one key: keep only the one to sign with")
		}
		found = key
	}
	if found == (Key{}) {
		return Key{}, fmt.Errorf("no key found: a key file reads %s", keyForm)
	}
	return found, nil
}

// parseKey reads the tokens that follow a key's opening brace.
func parseKey(name string, body []string) (Key, error) {
	key := Key{Name: strings.Trim(name, `"`)}
	for ; len(body) == 0 || body[0] != "}"; body = body[3:] {
		if len(body) < 3 || body[2] != ";" {
			return Key{}, fmt.Errorf("the key is cut short, or lacks a quote, semicolon or brace: it must read %s", keyForm)
		}
		value := strings.Join(strings.Fields(strings.Trim(body[1], `"`)), "")
		switch field := strings.ToLower(body[0]); {
		case field == "algorithm" && key.Algorithm == "":
			key.Algorithm = strings.TrimSuffix(strings.ToLower(value), ".")
		case field == "secret" && key.Secret == "":
			key.Secret = value
		default:
			return Key{}, fmt.Errorf("the key has an unknown or repeated field: it must read %s", keyForm)
		}
	}
	if err := key.Check(); err != nil {
		return Key{}, err
	}
	key.Name = dns.CanonicalName(key.Name)
	return key, nil
}
