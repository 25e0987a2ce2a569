package control

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
)

func TestADataDirMayBeLongerThanASocketsAddress(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", 2*maxAddress))
	stop := Serve(dir, &restore.Restorer{Committer: coretest.Committer(t, coretest.Store(t))}, &coretest.Log{})
	_, err := Client{dir}.Deleted(t.Context())
	require.NoError(t, err)

	idle, err := dial(dir)
	require.NoError(t, err)
	defer idle.Close()
	stop()
	left, err := os.ReadDir(filepath.Join(dir, socketDir))
	require.NoError(t, err)
	assert.Empty(t, left)
	_, err = Client{dir}.Deleted(t.Context())
	assert.ErrorContains(t, err, "no server answers")
}

func TestACommandOfAnotherReleaseIsRefused(t *testing.T) {
	dir := t.TempDir()
	defer Serve(dir, &restore.Restorer{Committer: coretest.Committer(t, coretest.Store(t))}, &coretest.Log{})()
	conn, err := dial(dir)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, json.NewEncoder(conn).Encode(request{Version: version + 1, Verb: verbDeleted}))
	var r reply
	require.NoError(t, json.NewDecoder(conn).Decode(&r))
	assert.Contains(t, r.Error, "another release")
}
