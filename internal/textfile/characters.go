package textfile

import (
	"fmt"
	"strings"
	"unicode"
)

// CheckCharacters names the first character in text that cannot be seen, or that passes for ASCII punctuation, with its
// line and the mend. Web pages and word processors put these into what is copied from them. text begins on firstLine, and
// should hold no comment or quoted value, where such a character does no harm. The error quotes nothing of text.
func CheckCharacters(text string, firstLine int) error {
	return checkFor(text, firstLine, func(r rune) bool { return invisible(r) || lookAlikes[r] != 0 })
}

// CheckInvisible is CheckCharacters for text that may be prose, and so may have typographic quotes and dashes.
func CheckInvisible(text string, firstLine int) error {
	return checkFor(text, firstLine, invisible)
}

func checkFor(text string, firstLine int, unwanted func(rune) bool) error {
	for at, r := range text {
		if unwanted(r) {
			return fmt.Errorf("line %d: %s", firstLine+strings.Count(text[:at], "\n"), explain(r))
		}
	}
	return nil
}

func invisible(r rune) bool {
	return r > unicode.MaxASCII && unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point)
}

// lookAlikes maps a character to the ASCII one that it passes for.
var lookAlikes = map[rune]rune{
	'\u2018': '\'', '\u2019': '\'', '\u201a': '\'',
	'\u201c': '"', '\u201d': '"', '\u201e': '"',
	'\u2010': '-', '\u2011': '-', '\u2012': '-', '\u2013': '-', '\u2014': '-', '\u2212': '-',
	'\uff03': '#', '\uff0c': ',', '\uff1a': ':', '\uff1d': '=',
}

func explain(r rune) string {
	plain := lookAlikes[r]
	switch {
	case plain == '\'' || plain == '"':
		return fmt.Sprintf("there is a typographic quote, %c (%U): type %c in its place", r, r, plain)
	case plain == '-':
		return fmt.Sprintf("there is a typographic dash, %c (%U): type - in its place", r, r)
	case plain != 0:
		return fmt.Sprintf("there is a full-width character, %c (%U): type %c in its place", r, r, plain)
	case r == '\u00a0' || r == '\u2007' || r == '\u202f':
		return fmt.Sprintf("there is a no-break space (%U): type a plain space in its place", r)
	case unicode.IsSpace(r):
		return fmt.Sprintf("there is a Unicode space (%U): type a plain space in its place", r)
	case r == '\u200b':
		return fmt.Sprintf("there is a zero-width space (%U): delete it, or type the line again", r)
	}
	return fmt.Sprintf("there is an invisible character (%U): delete it, or type the line again", r)
}
