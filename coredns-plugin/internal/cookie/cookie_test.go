package cookie

import (
	"encoding/hex"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// From RFC 9018, appendix A.
const (
	rfcSecret = "e5e973e5a6b2a43f48e7dc849e37bfcf"
	oldSecret = "dd3bdf9344b678b185a6f5cb60fca715"
	newSecret = "445536bcd2513298075a5d379663c962"
	rfcCookie = "2464c4abcf10c957010000005cf79f111f8130c3eee29480"
	rfcTime   = 1559731985
)

var rfcClient = netip.MustParseAddr("198.51.100.100")

func secrets(t testing.TB, text string) *Secrets {
	s, err := parse(text)
	require.NoError(t, err)
	return s
}

func option(t testing.TB, digits string) []byte {
	data, err := hex.DecodeString(digits)
	require.NoError(t, err)
	return append([]byte{0, 10, 0, byte(len(data))}, data...)
}

func TestTheVectorsOfRFC9018(t *testing.T) {
	const reserved, reservedReply = "fc93fc62807ddb8601abcdef5cf78f71a314227b6679ebf5", "fc93fc62807ddb86010000005cf7a9acf73a7810aca2381e"
	const six, rolled, rolledReply = "2001:db8:220:1:59de:d0f4:8769:82b8", "22681ab97d52c298010000005cf7c57926556bd0934c72f8",
		"22681ab97d52c298010000005cf7c609a6bb79d16625507a"
	for _, v := range []struct {
		secrets, client, sent string
		now                   int64
		state                 State
		reply                 string
	}{
		{rfcSecret, "198.51.100.100", rfcCookie[:16], rfcTime, ClientOnly, rfcCookie},
		{rfcSecret, "::ffff:198.51.100.100", rfcCookie, 1559734385, Valid, "2464c4abcf10c957010000005cf7a871d4a564a1442aca77"},
		{rfcSecret, "203.0.113.203", reserved, 1559734700, Invalid, reservedReply},
		{newSecret + "\n" + oldSecret, six, rolled, 1559741961, Valid, rolledReply},
		{newSecret, six, rolled, 1559741961, Invalid, rolledReply},
	} {
		state, reply := secrets(t, v.secrets).Check(option(t, v.sent), netip.MustParseAddr(v.client), time.Unix(v.now, 0))
		assert.Equal(t, v.state, state, v)
		assert.Equal(t, v.reply, hex.EncodeToString(reply[:]), v)
	}
	state, _ := secrets(t, rfcSecret).Check(option(t, reserved), netip.MustParseAddr("203.0.113.203"), time.Unix(1559727985, 0))
	assert.Equal(t, Valid, state, "another server's reserved bytes are hashed as they came")
}

func TestACookieHoldsForAnHourAlsoWhereTheTimeWraps(t *testing.T) {
	s := Random()
	for _, made := range []int64{rfcTime, 1<<32 - 5, 1<<32 + 5} {
		_, reply := s.Check(option(t, rfcCookie[:16]), rfcClient, time.Unix(made, 0))
		for age, want := range map[int64]State{-301: Invalid, -300: Valid, 0: Valid, 3600: Valid, 3601: Invalid} {
			state, _ := s.Check(AppendOption(nil, reply), rfcClient, time.Unix(made+age, 0))
			assert.Equal(t, want, state, "made at %d, %d s old", made, age)
		}
	}
}

func TestACookieIsGoodOnlyUnchangedAndFromItsClient(t *testing.T) {
	s, now := secrets(t, rfcSecret), time.Unix(rfcTime, 0)
	for i := range Size {
		sent := option(t, rfcCookie)
		sent[4+i] ^= 1
		state, _ := s.Check(sent, rfcClient, now)
		assert.Equal(t, Invalid, state, "byte %d", i)
	}
	state, _ := s.Check(option(t, rfcCookie), rfcClient.Next(), now)
	assert.Equal(t, Invalid, state)
	assert.NotEqual(t, Random(), Random())
}

func TestOnlyTheFirstCookieCountsAndOnlyInTheSizesOfTheRFC(t *testing.T) {
	for size := range 50 {
		want := Malformed
		if size == 8 {
			want = ClientOnly
		} else if size >= 16 && size <= 40 {
			want = Invalid
		}
		options := append([]byte{0, 3, 0, 1, 10}, option(t, strings.Repeat("01", size))...)
		state, _ := secrets(t, rfcSecret).Check(append(options, option(t, rfcCookie)...), rfcClient, time.Unix(rfcTime, 0))
		assert.Equal(t, want, state, "%d bytes", size)
	}
}

func TestACheckAllocatesNothing(t *testing.T) {
	s, sent := secrets(t, newSecret+"\n"+rfcSecret), option(t, rfcCookie)
	assert.Zero(t, testing.AllocsPerRun(100, func() { s.Check(sent, rfcClient, time.Unix(rfcTime, 0)) }))
}

func TestASecretFileIsReadAsEditorsSaveItOrTheCauseIsNamed(t *testing.T) {
	load := func(text string) (*Secrets, error) {
		path := filepath.Join(t.TempDir(), "secret")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return Load(path)
	}
	for _, text := range []string{
		"\ufeff" + newSecret + "\r\n\ufeff" + oldSecret + "\r\n",
		"# new\r\t" + strings.ToUpper(newSecret) + " \r\r" + oldSecret + " # until Monday",
		"\xff\xfe" + strings.Join(strings.Split(newSecret+"\n"+oldSecret, ""), "\x00") + "\x00", // UTF-16
	} {
		s, err := load(text)
		require.NoError(t, err)
		assert.Equal(t, secrets(t, newSecret+"\n"+oldSecret), s)
	}
	for text, want := range map[string]string{
		"# none\n":                          "has 0 secrets",
		strings.Repeat(newSecret+"\n", 5):   "has 5 secrets",
		"\r\n" + newSecret + "00":           "on line 2",
		`cookie-secret "` + newSecret + `"`: "on line 1",
		strings.Repeat("\n", maxFile+1):     "is over 65536 bytes",
	} {
		_, err := load(text)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), newSecret)
	}
}

func FuzzEveryCookieThatIsSentBackIsValid(f *testing.F) {
	f.Add(option(f, rfcCookie))
	f.Add([]byte{0, 3, 0, 0, 0, 10, 0, 8, 1})
	s, now := Random(), time.Unix(rfcTime, 0)
	f.Fuzz(func(t *testing.T, options []byte) {
		state, reply := s.Check(options, rfcClient, now)
		require.NotEqual(t, Valid, state)
		if state.Answerable() {
			require.Contains(t, string(options), string(reply[:clientSize]))
			state, _ = s.Check(AppendOption(nil, reply), rfcClient, now)
			require.Equal(t, Valid, state)
		}
	})
}

func FuzzAnAcceptedFileHoldsItsSecrets(f *testing.F) {
	f.Add("# new\r\n" + newSecret + "\n" + oldSecret)
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parse(text); err == nil {
			require.Contains(t, strings.ToLower(strings.ReplaceAll(text, "\ufeff", "")), hex.EncodeToString(s.all[0][:]))
		}
	})
}
