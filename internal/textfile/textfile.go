// Package textfile reads text as editors and shells really save it. It also names what a paste from a web page leaves in a
// file, such as typographic quotes and Markdown fences.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"iter"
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

func read(file *os.File, path string, limit int64) (string, error) {
	tooLarge := ReadError{fmt.Errorf("%s is over %d bytes: check that it is the right file", path, limit)}
	var raw bytes.Buffer
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		if info.Size() > limit {
			return "", tooLarge
		}
		raw.Grow(int(info.Size()) + bytes.MinRead)
	}
	size, err := raw.ReadFrom(io.LimitReader(file, limit+1))
	if err != nil {
		return "", ReadError{err}
	}
	if size > limit {
		return "", tooLarge
	}
	return Decode(raw.Bytes()), nil
}

// Decode drops a byte order mark, turns UTF-16 that has one into UTF-8, and ends every line with LF.
func Decode(raw []byte) string {
	// Each byte order mark begins with one of these. Other text is spared the copy.
	if len(raw) > 0 && raw[0] >= 0xef {
		// This cannot fail, since the decoder replaces what is not UTF-16 with U+FFFD.
		raw, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	}
	return strings.ReplaceAll(strings.ReplaceAll(string(raw), "\r\n", "\n"), "\r", "\n")
}

// Lines yields each line of decoded text with its number, which counts from 1, and without its end.
func Lines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.SplitSeq(text, "\n") {
			number++
			if !yield(number, line) {
				return
			}
		}
	}
}
