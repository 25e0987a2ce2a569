package textfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAHiddenCharacterIsNamedWithItsLineAndTheMend(t *testing.T) {
	for character, want := range map[string]string{
		"\u00a0": "there is a no-break space (U+00A0): type a plain space in its place",
		"\u3000": "there is a Unicode space (U+3000): type a plain space in its place",
		"\u200b": "there is a zero-width space (U+200B): delete it, or type the line again",
		"\u00ad": "there is an invisible character (U+00AD): delete it, or type the line again",
		"\ufeff": "there is an invisible character (U+FEFF): delete it, or type the line again",
		"\u201c": `there is a typographic quote, “ (U+201C): type " in its place`,
		"\u2013": "there is a typographic dash, – (U+2013): type - in its place",
		"\uff1a": "there is a full-width character, ： (U+FF1A): type : in its place",
	} {
		assert.EqualError(t, CheckCharacters("a\nb"+character+"c\n", 7), "line 8: "+want)
	}
	assert.NoError(t, CheckCharacters("Zürich\t東京 \"a\" - 'b'\n", 1))
	assert.NoError(t, CheckInvisible("Bob’s lab – east", 1))
}
