package host

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSilentServerIsGivenUpOn(t *testing.T) {
	m := newMachine(t)
	m.routes.HandleFunc("/{when}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("when") == "after-headers" {
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	})
	base, err := url.Parse(m.server.URL)
	require.NoError(t, err)
	for _, when := range []string{"at-once", "after-headers"} {
		err := download(t.Context(), io.Discard, base.JoinPath(when), 1, 100*time.Millisecond)
		require.ErrorContains(t, err, "nothing arrived for 100ms", when)
	}
}

func TestChecksumFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	sum := sha256.Sum256([]byte("archive"))
	for form, format := range map[string]string{
		"clean":            "%x  a.tar.gz\n",
		"no last newline":  "%x  a.tar.gz",
		"BOM and CRLF":     "\ufeff%x  a.tar.gz\r\n",
		"CR alone":         "00  other\r%x  a.tar.gz\r",
		"upper case":       "%X  a.tar.gz\n",
		"binary mode":      "%x *a.tar.gz\n",
		"among other text": "# a.tar.gz\n\n00  a.tar.gz.sig\n\t%x\ta.tar.gz \n",
	} {
		got, err := checksumOf("a.tar.gz", fmt.Sprintf(format, sum))
		require.NoError(t, err, form)
		require.Equal(t, sum[:], got, form)
	}
	_, err := checksumOf("a.tar.gz", "abcd  a.tar.gz\n")
	require.ErrorContains(t, err, "not a SHA-256 digest")
}

func FuzzChecksumComesFromTheFile(f *testing.F) {
	f.Add(string(checksums(nil)))
	f.Add("\ufeffabcd *" + archiveName + "\r\n")
	f.Fuzz(func(t *testing.T, list string) {
		if sum, err := checksumOf(archiveName, list); err == nil {
			require.Len(t, sum, sha256.Size)
			require.Contains(t, list, archiveName)
			require.Contains(t, strings.ToLower(list), fmt.Sprintf("%x", sum))
		}
	})
}
