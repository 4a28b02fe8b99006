<!-- Spark's Kafka connector, for the tests. .ci/spark-kafka gives the version, and gathers the jars. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>streambin</groupId>
  <artifactId>test-spark-kafka</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql-kafka-0-10_2.13</artifactId>
      <version>${spark.version}</version>
      <exclusions>
        <!-- PySpark brings it. -->
        <exclusion>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
