package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	// maxPattern leaves room for a full name with a few ranges in it.
	maxPattern = 512
)

var (
	withPort  = regexp.MustCompile(`^(?:\[(.+)\]|((?:[^:\[\]]|\[[^\]]*\])*)):[0-9]+$`)
	rangeForm = regexp.MustCompile(`^(?:(\d*):(\d+)|([a-zA-Z]):([a-zA-Z]))(?::(\d+))?$`)
	errRange  = errors.New("write a range as [1:9], [01:10:2] or [a:f], from low to high")
)

// expand returns the hosts of a pattern such as web[01:03]:2222.
func expand(pattern string) ([]string, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("a host's name is longer than %d characters: check that this is an inventory", maxPattern)
	}
	if strings.Contains(pattern, ":") {
		pattern = withPort.ReplaceAllString(pattern, "$1$2")
	}
	if pattern == "" {
		return nil, errors.New("a host has no name: give it one")
	}
	names, err := expandRanges(pattern)
	if err != nil {
		return nil, fmt.Errorf("host %q: %w", pattern, err)
	}
	return names, nil
}

func expandRanges(pattern string) ([]string, error) {
	head, rest, found := strings.Cut(pattern, "[")
	if !found {
		return []string{pattern}, nil
	}
	bounds, rest, closed := strings.Cut(rest, "]")
	if !closed {
		return nil, errors.New("close its range with ]")
	}
	tails, err := expandRanges(rest)
	if err != nil {
		return nil, err
	}

	match := rangeForm.FindStringSubmatch(bounds)
	if match == nil {
		return nil, errRange
	}
	begin, end := cmp.Or(match[1], "0"), match[2]
	width := 0
	if len(begin) > 1 && begin[0] == '0' {
		width = len(begin)
	}
	if width > 0 && width != len(end) {
		return nil, errors.New("give both ends of a range with leading zeros the same length")
	}
	first, last, step := number(begin), number(end), number(cmp.Or(match[5], "1"))
	format := func(n int) string { return fmt.Sprintf("%0*d", width, n) }
	if match[3] != "" {
		first, last = strings.Index(letters, match[3]), strings.Index(letters, match[4])
		format = func(n int) string { return letters[n : n+1] }
	}
	if first < 0 || last < first || step < 1 {
		return nil, errRange
	}
	if (last-first)/step >= maxHosts/len(tails) {
		return nil, errTooMany
	}
	var names []string
	for n := first; n <= last; n += step {
		for _, tail := range tails {
			names = append(names, head+format(n)+tail)
		}
	}
	return names, nil
}

// number is negative for anything but a number of moderate size.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 30)
	if err != nil {
		return -1
	}
	return int(n)
}
