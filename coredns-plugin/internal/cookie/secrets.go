package cookie

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

const (
	maxSecrets = 4 // a forged cookie costs a hash for each
	maxFile    = 64 << 10
)

type secret [16]byte

// Secrets makes cookies with its first secret, and accepts those of any, so that a group of servers can change to a new
// one without a gap (RFC 9018 §5).
type Secrets struct{ all []secret }

// Random returns a secret that no other server has.
func Random() *Secrets {
	var key secret
	_, _ = rand.Read(key[:]) // it never fails
	return &Secrets{[]secret{key}}
}

// Load reads a file with one secret on each line. No error repeats its content.
func Load(path string) (*Secrets, error) {
	text, err := textfile.ReadFile(path, maxFile)
	if err != nil {
		return nil, err
	}
	s, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w: put 32 hexadecimal digits on a line, as `openssl rand -hex 16` prints them", path, err)
	}
	return s, nil
}

func parse(text string) (*Secrets, error) {
	s := &Secrets{}
	// Files that were joined with cat have a byte order mark in the middle.
	text = strings.ReplaceAll(text, "\ufeff", "")
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		key, err := hex.DecodeString(line)
		if err != nil || len(key) != len(secret{}) {
			return nil, fmt.Errorf("has something other than a secret on line %d", i+1)
		}
		s.all = append(s.all, secret(key))
	}
	if len(s.all) == 0 || len(s.all) > maxSecrets {
		return nil, fmt.Errorf("has %d secrets, and needs 1 to %d", len(s.all), maxSecrets)
	}
	return s, nil
}
