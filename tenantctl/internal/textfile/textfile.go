// Package textfile reads text as editors and shells really save it.
package textfile

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"strings"
	"unicode/utf16"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

// Read returns the text of a file of at most limit bytes. The path "-" is standard input.
func Read(path string, limit int64) (string, error) {
	in := os.Stdin
	if path != "-" {
		var err error
		if in, err = os.Open(path); err != nil {
			return "", fault.Usage("%w", err)
		}
		defer in.Close()
	}
	raw, err := io.ReadAll(io.LimitReader(in, limit+1))
	if err != nil {
		return "", fault.Usage("%w", err)
	}
	if int64(len(raw)) > limit {
		return "", fault.Usage("%s is over %d bytes: check that it is the right file", path, limit)
	}
	return Decode(raw), nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode drops a byte order mark, turns UTF-16 that has one into UTF-8, and ends every line with LF.
func Decode(raw []byte) string {
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if bytes.HasPrefix(raw, []byte(mark)) {
			units := make([]uint16, len(raw)/2)
			for i := range units {
				units[i] = order.Uint16(raw[2*i:])
			}
			raw = []byte(string(utf16.Decode(units)))
			break
		}
	}
	return lineEnds.Replace(strings.TrimPrefix(string(raw), "\uFEFF"))
}
