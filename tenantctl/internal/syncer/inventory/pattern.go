package inventory

import (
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
	bracketedWithPort = regexp.MustCompile(`^\[(.+)\]:[0-9]+$`)
	withPort          = regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])*):[0-9]+$`)
)

// expand returns the hosts of a pattern such as web[01:03]:2222.
func expand(pattern string) ([]string, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("a host's name is longer than %d characters: check that this is an inventory", maxPattern)
	}
	if match := bracketedWithPort.FindStringSubmatch(pattern); match != nil {
		pattern = match[1]
	} else if match := withPort.FindStringSubmatch(pattern); match != nil {
		pattern = match[1]
	}
	if pattern == "" {
		return nil, errors.New("a host has no name: give it one")
	}
	names := []string{""}
	for rest := pattern; rest != ""; {
		head, after, found := strings.Cut(rest, "[")
		steps := []string{""}
		if rest = after; found {
			bounds, tail, closed := strings.Cut(after, "]")
			if !closed {
				return nil, fmt.Errorf("host %q: close its range with ]", pattern)
			}
			var err error
			if steps, err = sequence(bounds); err != nil {
				return nil, fmt.Errorf("host %q: %w", pattern, err)
			}
			rest = tail
		}
		if len(steps) > MaxHosts/len(names) {
			return nil, errTooMany
		}
		longer := make([]string, 0, len(names)*len(steps))
		for _, name := range names {
			for _, step := range steps {
				longer = append(longer, name+head+step)
			}
		}
		names = longer
	}
	return names, nil
}

// sequence spells out BEGIN:END[:STEP], which is never empty.
func sequence(bounds string) ([]string, error) {
	errForm := errors.New("write a range as [1:9], [01:10:2] or [a:f], from low to high")
	parts := strings.Split(bounds, ":")
	if len(parts) == 2 {
		parts = append(parts, "1")
	}
	if len(parts) != 3 {
		return nil, errForm
	}
	begin, end := parts[0], parts[1]
	if begin == "" {
		begin = "0"
	}
	width := 0
	if len(begin) > 1 && begin[0] == '0' {
		if width = len(begin); width != len(end) {
			return nil, errors.New("give both ends of a range with leading zeros the same length")
		}
	}
	spell := func(n int) string { return fmt.Sprintf("%0*d", width, n) }
	first, last, step := number(begin), number(end), number(parts[2])
	if first < 0 && len(begin) == 1 && len(end) == 1 {
		first, last = strings.Index(letters, begin), strings.Index(letters, end)
		spell = func(n int) string { return letters[n : n+1] }
	}
	if first < 0 || last < first || step < 1 {
		return nil, errForm
	}
	if (last-first)/step >= MaxHosts {
		return nil, errTooMany
	}
	var steps []string
	for n := first; n <= last; n += step {
		steps = append(steps, spell(n))
	}
	return steps, nil
}

// number is negative for anything but a number of moderate size.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 30)
	if err != nil {
		return -1
	}
	return int(n)
}
