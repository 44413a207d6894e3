// Free loopback ports that stay free while a node restarts.

package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// Below Linux's ephemeral range, where any outgoing connection could take a stopped node's port.
const (
	firstPort = 20000
	portCount = 12000
)

// A PortPicker walks the range from a random start, so it never offers a port twice.
type PortPicker struct{ start, tried int }

func NewPortPicker() *PortPicker { return &PortPicker{start: rand.IntN(portCount)} }

func (p *PortPicker) freeAddr() (string, error) {
	for p.tried < portCount {
		addr := fmt.Sprintf("127.0.0.1:%d", firstPort+(p.start+p.tried)%portCount)
		p.tried++
		if listener, err := net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", fmt.Errorf("no free loopback port among the %d from %d up", portCount, firstPort)
}
