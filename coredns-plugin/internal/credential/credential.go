// Package credential reads the files that a server logs in with, as any editor saves them. No error repeats their content.
package credential

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

const maxSecretFile, maxPEMFile = 64 << 10, 8 << 20

// read returns a text file's lines, trimmed.
func read(path string, limit int) ([]string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	content, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	switch {
	case err != nil:
		return nil, err
	case len(content) > limit:
		return nil, fmt.Errorf("%s is larger than %d KiB: check that it is the right file", path, limit>>10)
	case strings.ContainsRune(string(content), 0):
		return nil, fmt.Errorf("%s is UTF-16 or binary: save it as ASCII or UTF-8 text", path)
	}
	lines := strings.FieldsFunc(strings.TrimPrefix(string(content), "\ufeff"), func(r rune) bool { return r == '\r' || r == '\n' })
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return lines, nil
}

// only returns the one line that is neither blank nor a comment. A line that stands alone is no comment if hashOK.
func only(path, what string, hashOK bool) (string, error) {
	lines, err := read(path, maxSecretFile)
	if err != nil {
		return "", err
	}
	var values, comments []string
	for _, line := range lines {
		if strings.HasPrefix(line, "#") {
			comments = append(comments, line)
		} else if line != "" {
			values = append(values, line)
		}
	}
	if hashOK && len(values) == 0 {
		values = comments
	}
	switch len(values) {
	case 0:
		return "", fmt.Errorf("%s is empty: put the %s in it", path, what)
	case 1:
		return values[0], nil
	}
	return "", fmt.Errorf("%s has more than one line: put only the %s in it", path, what)
}

// Token reads a token or an ID.
func Token(path string) (string, error) {
	value, err := only(path, "token or ID", false)
	if strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }) {
		return "", fmt.Errorf("%s has spaces, quotes or characters that no token has: put only the token or ID in it", path)
	}
	return value, err
}

// Password reads one, which may hold any character but cannot begin or end with a space.
func Password(path string) (string, error) { return only(path, "password", true) }

func readPEM(path string) ([]byte, error) {
	lines, err := read(path, maxPEMFile)
	return []byte(strings.Join(lines, "\n")), err
}

// Roots reads the certificates to trust.
func Roots(path string) (*x509.CertPool, error) {
	pem, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate: it must be PEM, in ASCII or UTF-8", path)
	}
	return roots, nil
}

// KeyPair reads a client's certificate and its key.
func KeyPair(certPath, keyPath string) (tls.Certificate, error) {
	cert, certErr := readPEM(certPath)
	key, keyErr := readPEM(keyPath)
	if err := errors.Join(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return pair, fmt.Errorf("%s and %s must be a PEM certificate and its unencrypted key: %w", certPath, keyPath, err)
	}
	return pair, nil
}
