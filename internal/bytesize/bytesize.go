// Package bytesize reads a number of bytes as an operator writes it.
package bytesize

import (
	"errors"
	"regexp"

	"github.com/dustin/go-humanize"
)

// Max is the largest size. JSON's numbers are exact well beyond it.
const Max = 1 << 40

// ErrNotASize is the only error of Parse.
var ErrNotASize = errors.New("give a whole number of bytes, or a size such as 500kB, 64MiB or 2GiB, of at most 1TiB")

// form is stricter than the library, which would read 1,5GB as 15GB.
var form = regexp.MustCompile(`(?i)^(0|[1-9][0-9]{0,12})( ?([kmgt]i?)?b)?$`)

// Parse reads a whole number with an optional unit, such as 1000, 500kB or 64MiB.
func Parse(text string) (int, error) {
	if !form.MatchString(text) {
		return 0, ErrNotASize
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size > Max {
		return 0, ErrNotASize
	}
	return int(size), nil
}
