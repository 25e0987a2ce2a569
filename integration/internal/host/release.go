package host

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	releaseVersion = "2.6.2"
	releaseArchive = "openbao_" + releaseVersion + "_" + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz"
	checksumFile   = "checksums.txt"

	// mirrorEnv replaces releasesURL. Both hold v<version>/<file>.
	mirrorEnv   = "OPENBAO_MIRROR"
	releasesURL = "https://github.com/openbao/openbao/releases/download"

	maxChecksumBytes = 1 << 20
	maxArchiveBytes  = 1 << 30
)

// ErrChecksum means that a download differs from what its release's checksum
// file lists. Find stops there and keeps none of it.
var ErrChecksum = errors.New("checksum mismatch")

func fetchRelease(ctx context.Context, dir string, log io.Writer) error {
	base, err := url.Parse(cmp.Or(os.Getenv(mirrorEnv), releasesURL))
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Host == "" {
		return fmt.Errorf("%s is not an http:// or https:// URL", mirrorEnv)
	}
	release := base.JoinPath("v" + releaseVersion)
	fmt.Fprintf(log, "Downloading OpenBao %s from %s\n", releaseVersion, release.Redacted())

	var list strings.Builder
	if err := download(ctx, &list, release.JoinPath(checksumFile), maxChecksumBytes, stallTimeout); err != nil {
		return err
	}
	want, err := checksumOf(releaseArchive, list.String())
	if err != nil {
		return err
	}

	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	archive, err := os.Create(filepath.Join(dir, releaseArchive))
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()
	hash := sha256.New()
	if err := download(ctx, io.MultiWriter(archive, hash), release.JoinPath(releaseArchive), maxArchiveBytes, stallTimeout); err != nil {
		return err
	}
	if got := hash.Sum(nil); !bytes.Equal(got, want) {
		return fmt.Errorf(
			"%w: %s from %s has SHA-256 %x, but %s lists %x. It was discarded: try again, or set BAO to a binary that you trust",
			ErrChecksum, releaseArchive, release.Redacted(), got, checksumFile, want)
	}
	if _, err := archive.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := extractBao(archive, filepath.Join(dir, "bao")); err != nil {
		return fmt.Errorf("unpacking %s: %w", releaseArchive, err)
	}
	return nil
}

// checksumOf finds a file's digest in the output of sha256sum.
func checksumOf(name, list string) ([]byte, error) {
	endsLine := func(r rune) bool { return r == '\n' || r == '\r' }
	for line := range strings.FieldsFuncSeq(strings.TrimPrefix(list, "\ufeff"), endsLine) {
		fields := strings.Fields(line)
		if len(fields) != 2 || strings.TrimPrefix(fields[1], "*") != name || fields[0] == "#" {
			continue
		}
		sum, err := hex.DecodeString(fields[0])
		if err != nil || len(sum) != sha256.Size {
			return nil, fmt.Errorf("%s lists %.80q for %s, which is not a SHA-256 digest", checksumFile, fields[0], name)
		}
		return sum, nil
	}
	return nil, fmt.Errorf("%s has no line for %s (it must be the release's own file, in ASCII or UTF-8)", checksumFile, name)
}

// extractBao writes one member to dest; no name in the archive becomes a path.
func extractBao(archive io.Reader, dest string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	members := tar.NewReader(unzipped)
	for {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return errors.New("it holds no file named bao")
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || path.Clean(header.Name) != "bao" {
			continue
		}
		out, err := os.OpenFile(dest, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, members)
		return errors.Join(err, out.Sync(), out.Close())
	}
}
