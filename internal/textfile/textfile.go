// Package textfile reads text as editors and shells really save it. It also names what a paste from a web page leaves in a
// file, such as typographic quotes and Markdown fences.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadError marks every failure to read a file, so that a program can tell the user to mend the path or the file.
type ReadError struct{ error }

func (e ReadError) Unwrap() error { return e.error }

// Read is ReadFile for a command line, where the path "-" means standard input.
func Read(path string, limit int64) (string, error) {
	if path == "-" {
		return read(os.Stdin, path, limit)
	}
	return ReadFile(path, limit)
}

// ReadFile returns the decoded text of a file of at most limit bytes.
func ReadFile(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", ReadError{err}
	}
	defer file.Close()
	return read(file, path, limit)
}

func read(in io.Reader, path string, limit int64) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(in, limit+1))
	if err != nil {
		return "", ReadError{err}
	}
	if int64(len(raw)) > limit {
		return "", ReadError{fmt.Errorf("%s is over %d bytes: check that it is the right file", path, limit)}
	}
	return Decode(raw), nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode drops a byte order mark, turns UTF-16 that has one into UTF-8, and ends every line with LF.
func Decode(raw []byte) string {
	// This cannot fail, since the decoder replaces what is not UTF-16 with U+FFFD.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return lineEnds.Replace(string(text))
}
