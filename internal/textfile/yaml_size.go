package textfile

import (
	"fmt"
	"strings"
)

// maxYAMLEntries bounds the memory of a parsed file. The library takes about 400 bytes for an entry that two bytes can write.
const maxYAMLEntries = 1_500_000

func checkYAMLSize(text string) error {
	if countYAMLEntries(text) > maxYAMLEntries {
		return fmt.Errorf("it has more than %d keys, list items and comments: split it, or leave out what is not needed", maxYAMLEntries)
	}
	return nil
}

// countYAMLEntries counts the characters that can begin a key, an item or a comment. It does not parse, so that it is quick, and
// therefore counts those in quoted text too.
func countYAMLEntries(text string) int {
	entries := 0
	isSpace := func(i int) bool { return i < 0 || i >= len(text) || text[i] <= ' ' || text[i] >= 0x80 }
	for i := range len(text) {
		switch text[i] {
		case ',', '[', '{', '?':
			entries++
		case '-':
			if isSpace(i + 1) {
				entries++
			}
		case ':': // In JSON's style, a value may follow the colon with no space.
			if isSpace(i+1) || isSpace(i-1) || strings.IndexByte(`"']}`, text[i-1]) >= 0 {
				entries++
			}
		case '#':
			if isSpace(i - 1) {
				entries++
			}
		}
	}
	return entries
}
