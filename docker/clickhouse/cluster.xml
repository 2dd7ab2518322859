<clickhouse>
    <!-- The container's own network. Its ports are published on the host's loopback only. -->
    <listen_host>0.0.0.0</listen_host>
    <users>
        <default>
            <networks>
                <ip>0.0.0.0/0</ip>
            </networks>
        </default>
    </users>

    <user_files_path>/exchange/</user_files_path>
    <!-- A container that starts again may have another address. -->
    <disable_internal_dns_cache>true</disable_internal_dns_cache>
    <remote_servers>
        <shards>
            <shard>
                <replica><host>shard1</host><port>9000</port></replica>
            </shard>
            <shard>
                <replica><host>shard2</host><port>9000</port></replica>
            </shard>
        </shards>
    </remote_servers>
</clickhouse>
