package zonefile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// byteEscape is the DDD of \DDD. The DNS library would make some byte of any other digits.
var byteEscape = regexp.MustCompile(`^([01]\d\d|2[0-4]\d|25[0-5])`)

// scanner cuts a file into entries. The DNS library's own parser cannot do the whole job, since it passes data in the
// generic form through its structs, and not all of them give the same bytes back.
type scanner struct {
	rest string
	line int // where the last entry began
	ends int // lines that have been passed
}

// entry is one line, or several in parentheses.
type entry struct {
	indented bool
	words    []string // with their quotes and escapes
	comments []string
}

func (s *scanner) next() (e entry, err error) {
	s.line = s.ends + 1
	e.indented = strings.HasPrefix(s.rest, " ") || strings.HasPrefix(s.rest, "\t")
	open := false
	for s.rest != "" {
		size := 1
		switch c := s.rest[0]; c {
		case ' ', '\t':
		case '\r', '\n':
			if strings.HasPrefix(s.rest, "\r\n") {
				size++
			}
			if s.ends++; !open {
				s.rest = s.rest[size:]
				return e, nil
			}
		case '(', ')':
			if open == (c == '(') {
				return e, errors.New("the parentheses do not pair up")
			}
			open = !open
		case ';':
			if size = strings.IndexAny(s.rest, "\r\n"); size < 0 {
				size = len(s.rest)
			}
			e.comments = append(e.comments, strings.TrimSpace(s.rest[1:size]))
		default:
			if size, err = wordSize(s.rest); err != nil {
				return e, err
			}
			e.words = append(e.words, s.rest[:size])
		}
		s.rest = s.rest[size:]
	}
	if open {
		return e, errors.New("a parenthesis is not closed")
	}
	return e, nil
}

func wordSize(text string) (size int, err error) {
	quoted, escaped := false, false
	for size < len(text) && text[size] != '\r' && text[size] != '\n' {
		switch c := text[size]; {
		case c < ' ' && c != '\t' || c == 0x7f:
			return 0, fmt.Errorf(`there is a control character: remove it, or write it as \%03d`, c)
		case c > 0x7f && !quoted:
			return 0, errors.New("there is a character that is not ASCII: use plain spaces and straight quotes, " +
				"put text in quotes, and write a name in its xn-- form")
		case escaped && '0' <= c && c <= '9' && !byteEscape.MatchString(text[size:]):
			return 0, errors.New(`a backslash before a digit takes three digits, from \000 to \255`)
		case escaped:
			escaped = false
		case c == '\\':
			escaped = true
		case c == '"':
			quoted = !quoted
		case !quoted && strings.IndexByte(" \t();", c) >= 0:
			return size, nil
		}
		size++
	}
	if quoted || escaped {
		return 0, errors.New("the line ends inside quotes or after a backslash")
	}
	return size, nil
}
