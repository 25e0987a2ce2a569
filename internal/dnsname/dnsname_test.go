package dnsname

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestContainmentFollowsLabelsNotText(t *testing.T) {
	apex := MustParse("t.example.")
	for name, want := range map[string]bool{
		"t.example": true, "WWW.T.Example.": true, `a.\116.example`: true,
		"xt.example": false, `a\.t.example`: false, "example": false, "t.example.org": false, `a\001t.example`: false,
	} {
		assert.Equal(t, want, MustParse(name).Within(apex), name)
	}
}

func TestOnlyASCIILettersFold(t *testing.T) {
	assert.NotEqual(t, MustParse("k"), MustParse("\u212a"))
	assert.NotEqual(t, MustParse(`\192`), MustParse(`\224`))
}

func TestNamesPastTheLimitsAreRefused(t *testing.T) {
	label := strings.Repeat("a", 63) + "."
	_, err := Parse(strings.Repeat(label, 3) + label[2:])
	require.NoError(t, err)
	for _, text := range []string{"", "a..b", "a" + label, strings.Repeat(label, 3) + label[1:]} {
		_, err := Parse(text)
		assert.Error(t, err, text)
	}
}

func TestWildcardIsAWholeLeftmostLabel(t *testing.T) {
	for name, want := range map[string]bool{"*.a": true, "a-*.a": false, "b.*.a": false, `x\001*.a`: false, ".": false} {
		assert.Equal(t, want, MustParse(name).IsWildcard(), name)
	}
}

func FuzzTextComesBackAsTheSameName(f *testing.F) {
	for _, seed := range []string{".", "Www.Example.", `a\.b.\010\\`, "a b\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := Parse(text)
		if err != nil {
			return
		}
		require.Equal(t, n, MustParse(n.String()))
		require.Equal(t, n, FromWire(n.AppendWire(nil)))
		require.True(t, n.Within(n.Parent()))
		require.NotRegexp(t, `[^ -~]`, n.String())
	})
}

func TestAppendStringGivesWhatStringDoes(t *testing.T) {
	names := []Name{Root, MustParse("a"), MustParse("_acme-challenge.host-1.example"), MustParse("*.example")}
	for b := range 256 {
		names = append(names, MustParse("example")+Name([]byte{2, 'a', byte(b)})+MustParse("www"))
	}
	for _, name := range names {
		assert.Equal(t, "zone="+name.String(), string(name.AppendString([]byte("zone="))))
	}
}
