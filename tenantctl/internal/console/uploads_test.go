package console

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUploadsAreBoundedForATenantAndInAll(t *testing.T) {
	var u uploads
	large := &http.Request{ContentLength: largeBody + 1}
	done, err := u.admit(large, "first")
	require.NoError(t, err)
	_, err = u.admit(&http.Request{ContentLength: -1}, "first")
	require.ErrorIs(t, err, errUploadsBusy)
	for i := range maxUploads - 1 {
		_, err = u.admit(large, fmt.Sprint(i))
		require.NoError(t, err)
	}
	_, err = u.admit(large, "last")
	require.ErrorIs(t, err, errUploadsBusy)
	_, err = u.admit(&http.Request{ContentLength: largeBody}, "last")
	require.NoError(t, err)
	done()
	_, err = u.admit(large, "last")
	require.NoError(t, err)
}
