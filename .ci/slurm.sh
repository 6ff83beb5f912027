# Sourced as root by .ci/run, with $CI_DIR set: starts a private one-node Slurm, and exports SLURM_CONF.
install_missing slurmctld:slurmctld slurmd:slurmd sbatch:slurm-client munged:munge
slurm_dir="$CI_DIR/slurm"
mkdir -p "$slurm_dir/state" "$slurm_dir/spool"
export SLURM_CONF="$slurm_dir/slurm.conf"
read -r slurm_port slurm_node_port <<END
$(python3 -c 'import socket; print(*[each.getsockname()[1] for each in [socket.create_server(("127.0.0.1", 0)) for _ in "ab"]])')
END
cat >"$SLURM_CONF" <<END
ClusterName=relbox
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$slurm_port
SlurmdPort=$slurm_node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
# A requeued job waits until its old credential has expired.
AuthInfo=socket=$slurm_dir/munge.sock,cred_expire=5
StateSaveLocation=$slurm_dir/state
SlurmdSpoolDir=$slurm_dir/spool
SlurmctldPidFile=$slurm_dir/slurmctld.pid
SlurmdPidFile=$slurm_dir/slurmd.pid
SlurmctldLogFile=$slurm_dir/slurmctld.log
SlurmdLogFile=$slurm_dir/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=10
ReturnToService=2
GresTypes=gpu
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000 Gres=gpu:1
PartitionName=main Nodes=node Default=YES PriorityTier=1
PartitionName=urgent Nodes=node PriorityTier=2
END
# No GPU is behind this: it lets the tests see which jobs ask for one.
echo "Name=gpu File=/dev/zero" >"$slurm_dir/gres.conf"
mungekey --create --keyfile "$slurm_dir/munge.key"
munged --force --key-file "$slurm_dir/munge.key" --socket "$slurm_dir/munge.sock" --pid-file "$slurm_dir/munged.pid" \
    --log-file "$slurm_dir/munged.log" --seed-file "$slurm_dir/munged.seed"
slurmctld
slurmd -N node
printf '%s\n' "$slurm_dir/slurmd.pid" "$slurm_dir/slurmctld.pid" "$slurm_dir/munged.pid" >>"$CI_DIR/pidfiles"
timeout 60 sh -c 'until sinfo --noheader --format=%T | grep -qx idle; do sleep 0.2; done'
