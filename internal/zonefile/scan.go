package zonefile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

// scanner cuts a file into statements where BIND does. The DNS library's own joins the words of two lines in parentheses,
// and lets a quote run on over the records below it.
type scanner struct {
	rest string
	line int // the line that rest begins on
	// words is the room for a statement's words, which each statement takes over from the one before.
	words []word
}

// statement is one line, or several in parentheses.
type statement struct {
	line     int
	indented bool
	words    []word
	comments []string
}

type word struct {
	text   string // with its escapes, and without its quotes
	quoted bool
	// attached says that no space separates it from the word before, as with the value in alpn="h2".
	attached bool
}

func newScanner(text string) *scanner { return &scanner{rest: text, line: 1} }

func atLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }

// next returns the next statement, which has no words if its line is blank or a comment. An error begins with the line.
// The words are valid until the next call.
func (s *scanner) next() (statement, error) {
	st := statement{line: s.line, indented: strings.HasPrefix(s.rest, " ") || strings.HasPrefix(s.rest, "\t"), words: s.words[:0]}
	depth, afterWord := 0, false
	for s.rest != "" {
		size, isWord := 1, false
		switch s.rest[0] {
		case ' ', '\t':
		case '\n':
			s.line++
			if depth == 0 {
				s.rest = s.rest[1:]
				return st, nil
			}
		case '(':
			depth++
		case ')':
			if depth == 0 {
				return st, atLine(s.line, errors.New("there is a ) with no (: remove it, or put the text in quotes"))
			}
			depth--
		case ';':
			comment, _, _ := strings.Cut(s.rest, "\n")
			st.comments = append(st.comments, strings.TrimSpace(comment[1:]))
			size = len(comment)
		default:
			w, err := s.word()
			if err != nil {
				return st, err
			}
			w.attached = afterWord
			st.words = append(st.words, w)
			s.words = st.words
			size, isWord = 0, true
		}
		if len(st.words)+len(st.comments) > maxWords {
			return st, atLine(st.line, fmt.Errorf("the record has more than %d words: look for a ( that is not closed", maxWords))
		}
		s.rest, afterWord = s.rest[size:], isWord
	}
	if depth > 0 {
		return st, atLine(st.line, errors.New("a parenthesis is not closed: add the ), or see whether the file is cut off"))
	}
	return st, nil
}

// wordEnders are the characters that end a word, and quoteEnders those that end one in quotes.
var (
	wordEnders  = [256]bool{' ': true, '\t': true, '\n': true, '(': true, ')': true, ';': true, '"': true}
	quoteEnders = [256]bool{'\n': true, '"': true}
)

// word takes the word that the text begins with. A quote ends a word, and begins one, also with no space beside it.
func (s *scanner) word() (word, error) {
	text, quoted := strings.CutPrefix(s.rest, `"`)
	enders := &wordEnders
	if quoted {
		enders = &quoteEnders
	}
	end := 0
	for end < len(text) && !enders[text[end]] {
		// A backslash takes the next character along. Only in quotes may that be the end of the line.
		if text[end] == '\\' && end+1 < len(text) && (quoted || text[end+1] != '\n') {
			end++
		}
		end++
	}
	w := word{text: text[:end], quoted: quoted}
	rest, closed := text[end:], false
	if quoted {
		rest, closed = strings.CutPrefix(rest, `"`)
	}
	if err := s.checkCharacters(w.text, closed); err != nil {
		return w, err
	}
	if quoted && !closed {
		return w, atLine(s.line, errors.New(`the line ends inside quotes: add the missing ", or write one in the text as \"`))
	}
	s.rest = rest
	if quoted {
		s.line += strings.Count(w.text, "\n")
	}
	return w, nil
}

// checkCharacters refuses what an editor or a terminal has put into a word. Text in quotes may be in any script.
func (s *scanner) checkCharacters(text string, inQuotes bool) error {
	ascii := true
	for _, c := range []byte(text) {
		if c < ' ' && c != '\t' && c != '\n' || c == 0x7f {
			return atLine(s.line, fmt.Errorf(`there is a control character: remove it, or write it as \%03d`, c))
		}
		ascii = ascii && c < utf8.RuneSelf
	}
	switch {
	case ascii, inQuotes:
		return nil
	case !utf8.ValidString(text):
		return atLine(s.line, errors.New("the line is not UTF-8: type its quotes and spaces again, and save the file as UTF-8"))
	case strings.ContainsAny(text, "«»‹›‟‛＂"):
		return atLine(s.line, errors.New(`there is a typographic quote: type " in its place`))
	}
	return textfile.CheckCharacters(text, s.line)
}

// unescape returns the bytes that a word stands for (RFC 1035 §5.1).
func unescape(text string) ([]byte, error) {
	out := make([]byte, 0, len(text))
	for {
		plain, rest, found := strings.Cut(text, `\`)
		out = append(out, plain...)
		switch {
		case !found:
			return out, nil
		case rest == "":
			return nil, errors.New(`a word ends in a backslash: write one as \\, and use parentheses to go on in the next line`)
		case !isDigit(rest[0]):
			out, text = append(out, rest[0]), rest[1:]
			continue
		}
		digits := rest[:min(3, len(rest))]
		b, err := strconv.ParseUint(digits, 10, 8)
		if err != nil || len(digits) < 3 {
			return nil, fmt.Errorf(`%q is not a byte: a backslash takes three digits, from 000 to 255`, `\`+digits)
		}
		out, text = append(out, byte(b)), rest[3:]
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
