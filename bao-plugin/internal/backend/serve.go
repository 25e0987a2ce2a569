package backend

import (
	"context"
	"math"
	"os"
	"sync"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/openbao/openbao/sdk/v2/helper/pluginutil"
	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/openbao/openbao/sdk/v2/plugin"
	"github.com/openbao/openbao/sdk/v2/plugin/pb"
	"google.golang.org/grpc"
)

const (
	// workers keep their stacks from one request to the next. A request that finds none free gets a goroutine.
	workers = 32
	// A fixed window ends the pings with which gRPC would size it.
	window = 4 << 20
)

// Serve answers the host until that ends the process.
//
// It is the SDK's plugin.ServeMultiplex, except for the way in which a request reaches its mount. The SDK first asks the
// host whether storage has transactions, twice for each write. Those calls cost more than a P-256 signature, and the
// engine uses no transactions, so an interceptor hands requests straight to the mount. That is worth about a tenth of
// the signing rate. When you upgrade the SDK, compare this file with its plugin/serve.go and plugin/grpc_backend_server.go.
func Serve(version string, tls plugin.TLSProviderFunc) error {
	if err := pluginutil.OptionallyEnableMlock(); err != nil {
		return err
	}
	logger := hclog.New(&hclog.LoggerOptions{Level: hclog.Trace, Output: os.Stderr, JSONFormat: true})
	all := &mounts{version: version, byID: map[string]mounted{}}
	protocol := func(multiplexed bool) goplugin.PluginSet {
		engine := &plugin.GRPCBackendPlugin{Factory: all.add, MultiplexingSupport: multiplexed, Logger: logger}
		return goplugin.PluginSet{plugin.BackendPluginName: engine}
	}
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig:  plugin.HandshakeConfig,
		VersionedPlugins: map[int]goplugin.PluginSet{3: protocol(false), 4: protocol(false), 5: protocol(true)},
		TLSProvider:      tls,
		Logger:           logger,
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options,
				grpc.MaxRecvMsgSize(math.MaxInt32), grpc.MaxSendMsgSize(math.MaxInt32), grpc.UnaryInterceptor(all.intercept),
				grpc.NumStreamWorkers(workers), grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
			)...)
		},
	})
	return nil
}

// mounts is the mounts that this process serves, by the IDs that the host sends with each call.
type mounts struct {
	version string

	mu   sync.RWMutex
	byID map[string]mounted
}

type mounted struct {
	backend logical.Backend
	storage logical.Storage
}

// add is a logical.Factory. A mount without an ID is left to the SDK.
func (m *mounts) add(ctx context.Context, conf *logical.BackendConfig) (logical.Backend, error) {
	b, err := Factory(m.version)(ctx, conf)
	if err != nil {
		return nil, err
	}
	id, _ := pluginutil.GetMultiplexIDFromContext(ctx) // It is empty if the host does not multiplex.
	if id != "" && !pluginutil.InMetadataMode() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.byID[id] = mounted{b, conf.StorageView}
	}
	return b, nil
}

// intercept answers requests and existence checks, and passes every other call to the SDK.
func (m *mounts) intercept(ctx context.Context, args any, info *grpc.UnaryServerInfo, sdk grpc.UnaryHandler) (any, error) {
	id, _ := pluginutil.GetMultiplexIDFromContext(ctx) // No mount has the empty ID.
	m.mu.RLock()
	mount, known := m.byID[id]
	m.mu.RUnlock()
	if !known {
		return sdk(ctx, args)
	}
	switch args := args.(type) {
	case *pb.HandleRequestArgs:
		return mount.handle(ctx, args.GetRequest())
	case *pb.HandleExistenceCheckArgs:
		// No route has a check of its own, so the answer rests on the path alone.
		request := &logical.Request{Operation: logical.Operation(args.GetRequest().GetOperation()), Path: args.GetRequest().GetPath()}
		found, exists, err := mount.backend.HandleExistenceCheck(ctx, request)
		return &pb.HandleExistenceCheckReply{CheckFound: found, Exists: exists, Err: pb.ErrToProtoErr(err)}, nil
	}
	if info.FullMethod == pb.Backend_Cleanup_FullMethodName {
		m.mu.Lock()
		delete(m.byID, id)
		m.mu.Unlock()
	}
	return sdk(ctx, args)
}

func (m mounted) handle(ctx context.Context, sent *pb.Request) (*pb.HandleRequestReply, error) {
	request, err := pb.ProtoRequestToLogicalRequest(sent)
	if err != nil {
		return nil, err
	}
	request.Storage = m.storage
	response, failure := m.backend.HandleRequest(ctx, request)
	encoded, err := pb.LogicalResponseToProtoResponse(response)
	if err != nil {
		return nil, err
	}
	return &pb.HandleRequestReply{Response: encoded, Err: pb.ErrToProtoErr(failure)}, nil
}
