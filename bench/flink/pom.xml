<?xml version="1.0" encoding="UTF-8"?>
<!-- Only for the formatter. The benchmarks compile these jobs with javac. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>wasmill</groupId>
  <artifactId>bench-flink</artifactId>
  <version>0</version>
  <build>
    <directory>../../target/bench/maven</directory>
    <plugins>
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>2.44.3</version>
        <configuration>
          <java>
            <includes><include>*.java</include></includes>
            <googleJavaFormat><version>1.25.2</version></googleJavaFormat>
          </java>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
