// Package credential reads the files that a program logs in with, as any editor saves them. No error repeats their content.
package credential

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

const maxSecretFile, maxPEMFile = 64 << 10, 8 << 20

// decorated matches the usual slips in copying a value from what bao prints. A custom secret ID may itself have a space or a quote.
var decorated = regexp.MustCompile(`^["'].*["']$|^(?i:token|role_id|secret_id)[\s:=]|\p{Cc}`)

// Token reads a token or an ID. Blank lines and comments around it are skipped.
func Token(path string) (string, error) {
	text, err := textfile.Read(path, maxSecretFile)
	if err != nil {
		return "", err
	}
	if err := textfile.CheckFence(text); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	lines, _ := splitComments(text)
	token, err := onlyLine(path, "token or ID", lines)
	if err != nil {
		return "", err
	}
	before, _, _ := strings.Cut(text, token)
	lineNumber := 1 + strings.Count(before, "\n")
	if err := textfile.CheckCharacters(token, lineNumber); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if decorated.MatchString(token) {
		return "", fmt.Errorf("%s has quotes, a field's name and spaces, or a control character: put only the token or ID in it", path)
	}
	return token, nil
}

// Password reads a password, which may hold any character but cannot begin or end with a space.
func Password(path string) (string, error) {
	text, err := textfile.ReadFile(path, maxSecretFile)
	if err != nil {
		return "", err
	}
	lines, comments := splitComments(text)
	if len(lines) == 0 {
		lines = comments // A password may start with #.
	}
	return onlyLine(path, "password", lines)
}

// splitComments trims each line, and drops the blank ones.
func splitComments(text string) (lines, comments []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") {
			comments = append(comments, line)
		} else if line != "" {
			lines = append(lines, line)
		}
	}
	return lines, comments
}

func onlyLine(path, what string, lines []string) (string, error) {
	switch {
	case len(lines) == 0:
		return "", fmt.Errorf("%s is empty: put the %s in it", path, what)
	case len(lines) > 1:
		return "", fmt.Errorf("%s has more than one line: put only the %s in it", path, what)
	case strings.ContainsRune(lines[0], 0):
		return "", fmt.Errorf("%s is binary: save the %s as ASCII or UTF-8 text", path, what)
	}
	return lines[0], nil
}

func readPEM(path string) ([]byte, error) {
	text, err := textfile.Read(path, maxPEMFile)
	return pemtext.Tidy(text), err
}

// Roots reads the certificates to trust.
func Roots(path string) (*x509.CertPool, error) {
	pem, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate in PEM: give the CA that signed the server's", path)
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
