# Three voters for clients inside Kubernetes 1.28 or later, which bootstrap from carril:9092.
# It needs an image and a secret; docs/deploying.md has the steps.

apiVersion: v1
kind: Service
metadata:
  name: carril
  labels: &labels
    app.kubernetes.io/name: carril
spec:
  selector: *labels
  ports:
    - {name: kafka, port: 9092, targetPort: kafka}
    - {name: http, port: 9192, targetPort: http}
---
# Gives each pod its name.
apiVersion: v1
kind: Service
metadata:
  name: carril-nodes
  labels: &labels
    app.kubernetes.io/name: carril
spec:
  clusterIP: None
  # A node becomes ready only after it has found the others.
  publishNotReadyAddresses: true
  selector: *labels
  ports:
    - {name: kafka, port: 9092, targetPort: kafka}
    - {name: http, port: 9192, targetPort: http}
    - {name: peer, port: 9292, targetPort: peer}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: carril
  labels: &labels
    app.kubernetes.io/name: carril
spec:
  maxUnavailable: 1
  selector:
    matchLabels: *labels
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: carril
  labels: &labels
    app.kubernetes.io/name: carril
spec:
  serviceName: carril-nodes
  replicas: 3
  # A new cluster forms only once every voter runs. Updates still go pod by pod.
  podManagementPolicy: Parallel
  # A node is ready before its replicas have caught up. This gives them time before the next one stops.
  minReadySeconds: 60
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A stopping node hands over the partitions that it leads, and syncs its logs.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: *labels
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: carril
          image: registry.example.com/carril:0.1.0
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: CARRIL_NODE_ID
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            - name: CARRIL_DATA_DIR
              value: /var/lib/carril/data
            - name: CARRIL_ADVERTISE
              value: $(POD).carril-nodes.$(NAMESPACE).svc:9092
            - name: CARRIL_PEER_LISTEN
              value: ":9292"
            - name: CARRIL_PEER_ADVERTISE
              value: $(POD).carril-nodes:9292
            - name: CARRIL_PEER_SECRET_FILE
              value: /etc/carril/peer/secret
            # Pods beyond these three hold partitions and do not vote.
            - name: CARRIL_VOTERS
              value: 0@carril-0.carril-nodes:9292,1@carril-1.carril-nodes:9292,2@carril-2.carril-nodes:9292
          ports:
            - {name: kafka, containerPort: 9092}
            - {name: http, containerPort: 9192}
            - {name: peer, containerPort: 9292}
          # Recovery after a crash may take a while.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # No limit on memory: it would count the page cache, from which consumers are served.
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/carril}
            - {name: peer, mountPath: /etc/carril/peer, readOnly: true}
      volumes:
        - name: peer
          secret: {secretName: carril-peer}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
