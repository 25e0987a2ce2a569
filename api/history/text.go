package history

import (
	"strconv"
	"strings"
)

// AppendText adds the person to a line of the history or the log, with a space before each field. It adds printable ASCII
// alone, and a name cannot pass for further fields.
func (p Person) AppendText(line []byte) []byte {
	if p.EntityName != "" {
		line = appendWord(append(line, " entity="...), p.EntityName)
	}
	if p.EntityID != "" {
		line = appendWord(append(line, " entity_id="...), p.EntityID)
	}
	if p.Operator {
		line = append(line, " as=operator"...)
	}
	return line
}

func appendWord(line []byte, word string) []byte {
	needsQuotes := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '=' }
	if strings.ContainsFunc(word, needsQuotes) {
		return strconv.AppendQuoteToASCII(line, word)
	}
	return append(line, word...)
}
