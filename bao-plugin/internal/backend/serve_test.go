package backend

import (
	"context"
	"testing"

	"github.com/openbao/openbao/sdk/v2/helper/consts"
	"github.com/openbao/openbao/sdk/v2/helper/pluginutil"
	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/openbao/openbao/sdk/v2/plugin/pb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

func TestACallReachesItsOwnMountUntilThatIsCleanedUp(t *testing.T) {
	all := &mounts{version: "v0.0.0", byID: map[string]mounted{}}
	to := func(id string) context.Context {
		return metadata.NewIncomingContext(t.Context(), metadata.Pairs(pluginutil.MultiplexingCtxKey, id))
	}
	const leftToTheSDK = "sdk"
	call := func(ctx context.Context, method string, args any) any {
		reply, err := all.intercept(ctx, args, &grpc.UnaryServerInfo{FullMethod: method},
			func(context.Context, any) (any, error) { return leftToTheSDK, nil })
		require.NoError(t, err)
		return reply
	}
	readConfig := func(ctx context.Context) any {
		return call(ctx, pb.Backend_HandleRequest_FullMethodName, &pb.HandleRequestArgs{
			Request: &pb.Request{Operation: "read", Path: "config", Data: "{}"},
		})
	}
	full := &logical.InmemStorage{}
	load(t, full, "format1.json")
	for ctx, storage := range map[context.Context]logical.Storage{
		to("full"): full, to("empty"): &logical.InmemStorage{}, t.Context(): full,
	} {
		_, err := all.add(ctx, &logical.BackendConfig{StorageView: storage, System: &logical.StaticSystemView{}})
		require.NoError(t, err)
	}

	require.Contains(t, readConfig(to("full")).(*pb.HandleRequestReply).GetResponse().GetData(), "10.20.128.0/17")
	require.NotContains(t, readConfig(to("empty")).(*pb.HandleRequestReply).GetResponse().GetData(), "10.20.128.0/17")
	require.Equal(t, leftToTheSDK, readConfig(to("unknown")))
	require.Equal(t, leftToTheSDK, readConfig(t.Context()))

	for path, want := range map[string]error{"sign": nil, "nowhere": logical.ErrUnsupportedPath} {
		args := &pb.HandleExistenceCheckArgs{Request: &pb.Request{Operation: "create", Path: path}}
		reply := call(to("full"), pb.Backend_HandleExistenceCheck_FullMethodName, args).(*pb.HandleExistenceCheckReply)
		require.False(t, reply.GetCheckFound())
		require.Equal(t, want, pb.ProtoErrToErr(reply.GetErr()))
	}

	require.Equal(t, leftToTheSDK, call(to("full"), pb.Backend_Cleanup_FullMethodName, &pb.Empty{}))
	require.Equal(t, leftToTheSDK, readConfig(to("full")))
	require.NotEqual(t, leftToTheSDK, readConfig(to("empty")))
}

func TestNoRouteHasAnExistenceCheck(t *testing.T) {
	for _, path := range mount(t, &logical.InmemStorage{}, 0).Paths {
		require.Nil(t, path.ExistenceCheck, "mounts.intercept would give the check of %s nothing but the path", path.Pattern)
	}
}

// countingSystem counts the questions that would cross to the host.
type countingSystem struct {
	logical.StaticSystemView
	asked int
}

func (s *countingSystem) LocalMount() bool {
	s.asked++
	return false
}

func (s *countingSystem) ReplicationState() consts.ReplicationState {
	s.asked++
	return s.ReplicationStateVal
}

func TestTheHostIsAskedForItsStateOnlyUntilItIsActive(t *testing.T) {
	system, storage := &countingSystem{}, &logical.InmemStorage{}
	load(t, storage, "format1.json")
	b, err := Factory("v0.0.0")(t.Context(), &logical.BackendConfig{StorageView: storage, System: system})
	require.NoError(t, err)
	for _, step := range []struct {
		state consts.ReplicationState
		asked int
		err   error
	}{
		{consts.ReplicationUnknown, 2, nil}, // What the SDK says when its call fails.
		{consts.ReplicationPerformanceStandby, 1, logical.ErrReadOnly},
		{consts.ReplicationPerformanceSecondary, 1, logical.ErrReadOnly},
		{consts.ReplicationPerformancePrimary, 1, nil},
		{consts.ReplicationPerformancePrimary, 0, nil},
	} {
		system.ReplicationStateVal, system.asked = step.state, 0
		_, err := b.HandleRequest(t.Context(), &logical.Request{Operation: logical.ReadOperation, Path: "config"})
		require.Equal(t, step.err, err)
		require.Equal(t, step.asked, system.asked)
	}
}
