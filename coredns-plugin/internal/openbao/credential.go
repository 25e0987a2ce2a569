package openbao

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const maxCredentialFile = 64 << 10

// lines splits a text file as any editor saves it into trimmed lines.
func lines(content []byte) []string {
	all := strings.FieldsFunc(strings.TrimPrefix(string(content), "\ufeff"), func(r rune) bool { return r == '\r' || r == '\n' })
	for i, line := range all {
		all[i] = strings.TrimSpace(line)
	}
	return all
}

// readCredential reads a file that holds one token or ID. No error repeats the content.
func readCredential(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	content, err := io.ReadAll(io.LimitReader(f, maxCredentialFile+1))
	if err != nil {
		return "", err
	}
	value, problem := parseCredential(content)
	if problem != "" {
		return "", fmt.Errorf("%s %s: put only the token or ID in it, as ASCII or UTF-8 text", path, problem)
	}
	return value, nil
}

func parseCredential(content []byte) (value, problem string) {
	if len(content) > maxCredentialFile {
		return "", "is larger than 64 KiB"
	}
	if strings.ContainsRune(string(content), 0) {
		return "", "is UTF-16 or binary"
	}
	for _, line := range lines(content) {
		switch {
		case line == "" || line[0] == '#':
		case value != "":
			return "", "has more than one line"
		case strings.ContainsFunc(line, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
			return "", "has spaces, quotes or characters that no token has"
		default:
			value = line
		}
	}
	if value == "" {
		return "", "is empty"
	}
	return value, ""
}
