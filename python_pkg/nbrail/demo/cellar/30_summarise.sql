CREATE TABLE cultivars AS
SELECT cultivar, COUNT(*) AS wines, ROUND(AVG(alcohol), 2) AS alcohol
FROM wines
GROUP BY cultivar;
